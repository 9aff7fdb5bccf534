"""Address filters become offsets in files, held against what nm says."""

from pathlib import Path

import pytest

from tests.common.record.listed import planned, said
from tests.support.programs import run
from tests.x86_64.record.model_machines import IntelModel

BASE = 0x400000
SOURCES = {
    "a.c": "static int twin(void) { return 1; } int early(void) { return twin(); }",
    "b.c": "int early(void); int twin(void) { return 22; } int main(void) { return early(); }",
}


def test_names_become_offsets(tmp_path: Path) -> None:
    machine, program = IntelModel(tmp_path, "skylake"), tmp_path / "program"
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)
    run("cc", "-no-pie", *SOURCES, "-o", program, cwd=tmp_path)
    rows = [line.split() for line in run("nm", "-S", program).stdout.splitlines()]
    where = {
        f"{row[2]} {row[3]}": (int(row[0], 16) - BASE, int(row[1], 16))
        for row in rows
        if len(row) == 4
    }
    early, main = where["T early"], where["T main"]
    for text, (start, size) in {
        f"filter main @ {program}": main,
        "filter main": main,
        "Filter main/0x4,": (main[0], 4),
        "filter early / main": (early[0], sum(main) - early[0]),
        "filter twin #1": where["t twin"],
        "filter twin#g": where["T twin"],
        "filter *": (0, program.stat().st_size),
    }.items():
        (trace,) = planned(machine, "--filter", text, program)
        assert trace["filter"] == f"filter {start:#x}/{size:#x}@{program}", text
    assert "2 functions named twin" in said(machine, "--filter", "filter twin", program)
    assert "absent" in said(machine, "--filter", "filter absent", program)
    assert "lies before" in said(machine, "--filter", "filter main/early", program, status=2)
    assert "-a or -C" in said(machine, "-a", "--filter", "filter main", program, status=2)


def test_a_filter_starts_past_a_running_programs_data(tmp_path: Path) -> None:
    machine, program = IntelModel(tmp_path, "skylake"), tmp_path / "program"
    program.write_bytes(bytes(0x5000))
    machine.write(
        "proc/7/maps",
        f"400000-401000 r--p 00000000 08:01 5 {program}\n"
        f"401000-404000 r-xp 00001000 08:01 5 {program}",
    )
    for text, expected in {"*": "0x1004/0x3ffc", "0x1200/8": "0x1200/0x8"}.items():
        (trace,) = planned(machine, "-p", 7, "--filter", f"filter {text} @{program}")
        assert trace["filter"] == f"filter {expected}@{program}"
    assert "as data" in said(machine, "-p", 7, "--filter", f"filter 0x700/8 @{program}")


@pytest.mark.parametrize(
    "text, message",
    [
        ("main", "expected filter, start"),
        ("filter", "lacks a function"),
        ("filter 0x10", "size of 0x10 is unknown"),
        ("filter 0xzz/1", "not a number"),
        ("filter 0x10/4", "does not trace the kernel"),
    ],
)
def test_a_mistake(tmp_path: Path, text: str, message: str) -> None:
    assert message in said(IntelModel(tmp_path, "skylake"), "--filter", text, status=2)
