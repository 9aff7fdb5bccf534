"""The event syntax, through --dry-run on a model machine."""

from pathlib import Path

import pytest

from tests.common.doctor.saved import PMUS
from tests.common.record.listed import number, planned, said
from tests.x86_64.record.model_machines import IntelModel


@pytest.fixture
def machine(tmp_path: Path) -> IntelModel:
    return IntelModel(tmp_path, "skylake")


@pytest.mark.parametrize(
    "text, column, message",
    [
        ("intel_pt/cyc,mtc_perod=3/u", 14, '"mtc_perod" (did you mean "mtc_period"?)'),
        ("intel_pt/cyc", 13, "a closing /"),
        ("cpu/event=0x100/", 5, 'from 0 to 255, not "0x100"'),
        ("cpu/event=-1/", 5, 'not "-1"'),
        ("cycles,cycels", 8, 'did you mean "cycles"'),
        ("cycles:uz", 9, "modifiers"),
        ("cycles:pppp", 11, "highest precision"),
        ("{cycles,instructions", 21, "closing }"),
        ("{cycles,{instructions}}", 9, "a name"),
        ("cycles instructions", 8, "a comma"),
        ("", 1, "a name"),
        ("cycles/period/", 8, "needs a value"),
        ("cycles/call-graph=all/", 8, "fp, dwarf, lbr"),
        ("cpu/mem-loads,mem-stores/", 15, "two events"),
    ],
)
def test_a_mistake_is_pointed_at(machine: IntelModel, text: str, column: int, message: str) -> None:
    first, shown, mark, *_ = said(machine, "-e", text, status=2).splitlines()
    assert message in first and shown == f"  {text}"
    assert mark == f"  {'^':>{column}} column {column}"


def test_text_as_people_type_it(machine: IntelModel) -> None:
    clean = planned(machine, "-e", "{cpu/event=0xc4,inv/pp,cycles}:u,cpu-clock")
    typed = planned(machine, "-e", " { CPU/ Event = 0xC4 , inv, /pp , Cycles, } :u, CPU-Clock,\r\n")
    for block in clean + typed:
        del block["name"]
        block["leader"] = str("leader" in block)
    assert len(clean) == 3 and typed == clean


def test_a_groups_modifiers_add_to_its_members(machine: IntelModel) -> None:
    first, second = planned(machine, "-e", "{cycles:kp,instructions}:upD")
    fields = "exclude_user", "exclude_kernel", "precise_ip", "pinned"
    assert [number(first, field) for field in fields] == [0, 0, 2, 1]
    assert [number(second, field) for field in fields] == [0, 1, 1, 0]


def test_an_events_terms_outrank_the_options(machine: IntelModel) -> None:
    event = "cycles/period=7,call-graph=dwarf,stack-size=100,max-stack=8,name=mine/"
    own, plain = planned(machine, "-e", f"{event},cpu-clock", "-F", 50, "-g")
    fields = "name", "sample_period", "sample_stack_user", "sample_max_stack"
    assert [own[field] for field in fields] == ["mine", "7", "104", "8"]
    assert plain["sample_freq"] == "50" and "STACK_USER" not in plain["sample_type"]


def test_a_term_may_lie_in_several_pieces(machine: IntelModel) -> None:
    machine.write(f"{PMUS}/cpu/format/event", "config:0-7,32-35")
    assert planned(machine, "-e", "cpu/event=0x1c2,umask=3/")[0]["config"] == "0x1000003c2"


def test_a_tracepoint(machine: IntelModel) -> None:
    machine.write("sys/kernel/tracing/events/sched/sched_switch/id", 311)
    (event,) = planned(machine, "-e", "sched:sched_switch:k", "--filter", "prev_pid == 1")
    assert (event["type"], number(event, "config"), event["filter"]) == ("2", 311, "prev_pid == 1")


def test_hostile_text_is_refused_and_stays_text(machine: IntelModel) -> None:
    assert "at most 4096 bytes" in said(machine, "-e", "cycles," * 1000, status=2)
    assert "\x1b" not in said(machine, "-e", "cpu/\x1b[2J/", status=2)
