"""Probes and --snapshot-on FUNCTION under real kernels, decoded on the host."""

import re
from pathlib import Path

import pytest

from tests.common.record.probe.scenarios import INET_PTON, PROGRAMS, check_resolver, resolver
from tests.common.symbols.inspection import COLLECTED, example
from tests.guest.guest import Guest, on
from tests.guest.kernel import ALL, AMD64, ARM64_6_12
from tests.guest.truth import loops
from tests.support.programs import DECODE, addresses, run, summary

DEFINED = "cat /sys/kernel/tracing/dynamic_events"


def arch(guest: Guest) -> str:
    return "arm64" if guest.kernel.is_arm else "x86_64"


def functions(recording: Path, kallsyms: Path) -> list[str]:
    done = run(DECODE, "script", "-F", "ip,sym", "--kallsyms", kallsyms, recording)
    return done.stdout.split()[1::2]


@on(*ALL)
def test_stacks_in_a_process_its_child_and_its_thread(guest: Guest) -> None:
    guest.put(resolver(arch(guest)))
    assert not guest.run(f"{guest.recorder} -e '{INET_PTON}' ./resolver; {DEFINED}").stdout
    check_resolver(guest.get("perf.data"))


@on(ARM64_6_12, AMD64)
def test_six_calls_are_six_hits(guest: Guest) -> None:
    for clang in False, True:
        guest.put(example(*COLLECTED, arch=arch(guest), clang=clang))
        guest.run(f"{guest.recorder} --no-embed -e probe:inlined:counted ./inlined")
        assert summary(guest.get("perf.data"))["samples"] == 6


@on(ARM64_6_12, AMD64)
def test_a_kernel_function_is_probed_at_its_live_sites_only(guest: Guest) -> None:
    guest.put(guest.kernel.build_module(PROGRAMS.parent / "module"))
    poke = "sh -c 'echo 1 >/sys/module/probed/parameters/poke'"
    done = guest.run(f"""
        insmod probed.ko
        trap 'rmmod probed' EXIT
        {guest.recorder} --no-embed -e probe:./probed.ko:claim -o inlined.data {poke}
        {guest.recorder} --no-embed -e probe:kernel:first_user%return -o listed.data {poke}
        grep probed /proc/kallsyms >kallsyms
        {DEFINED}
    """)
    assert not done.stdout and "refuses" not in done.stderr
    assert re.search(r"skips claim, inlined in start at probed.c:\d+: .*__init", done.stderr)
    assert re.search("skips claim, inlined in forbidden_user .*blacklist", done.stderr)
    kallsyms = guest.get("kallsyms")
    assert functions(guest.get("inlined.data"), kallsyms) == ["first_user", "second_user"]
    assert functions(guest.get("listed.data"), kallsyms) == ["poke"]


@on(ARM64_6_12, AMD64)
@pytest.mark.parametrize("user", ["root", "user"])
def test_a_function_stops_the_flight_recorder(guest: Guest, user: str) -> None:
    """Root uses a probe, and the other account a hardware breakpoint."""
    steps = "first=900 cpu=1 sleep=1500 third=900"
    options = "--no-embed --snapshot-on sched_setaffinity --per-thread -m 16,16"
    guest.run(f"""
        cd /proc/sys/kernel
        trap "echo $(cat perf_event_paranoid) >$PWD/perf_event_paranoid" EXIT
        echo 2 >perf_event_paranoid
        cd /test
        su {user} -c '{guest.recorder} {options} workload {steps}'
    """)
    first, third = loops(guest)
    path = addresses("--symfs", guest.root, guest.get("perf.data"))
    assert path[:len(first.path())] == first.path() and not set(third.instructions) & set(path)
