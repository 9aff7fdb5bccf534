"""TSC conversion on real kernels: by pairs of readings here, and by the control page in a guest."""

import platform
import re
from pathlib import Path

import pytest

from tests.guest.guest import Guest, on
from tests.guest.kernel import AMD64
from tests.support.programs import BUILD, DECODE, X86_RECORD, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="this machine has no TSC")

BRACKETS = BUILD / "tests/x86_64/tsc/brackets"
FAULTS = "-e page-faults:u -c 1 -d --per-thread"
PROVEN = "200 of 200 kernel events"


def check_recording(data: Path, printed: str) -> None:
    """Each fault's time converts into its bracket, and the bracket's ends to times around it."""
    lines = run(DECODE, "script", "--ns", "-F", "time,tsc,addr", data).stdout.splitlines()
    faults = {page: (time, int(counter)) for time, counter, page in map(str.split, lines)}
    brackets = re.findall(r"^([0-9a-f]+) (\d+) (\d+)$", printed, re.M)
    assert len(brackets) == 20
    for page, before, after in brackets:
        time, counter = faults[page]
        assert int(before) <= counter <= int(after)
        ends = [int(run(DECODE, "time", "--from-tsc", end, data).stdout) for end in (before, after)]
        assert ends[0] <= int(re.sub(r"\D", "", time)) <= ends[1]


def test_the_proof_holds_here() -> None:
    assert PROVEN in run(X86_RECORD, "--tsc").stdout


def test_a_recording_converts_by_pairs(tmp_path: Path) -> None:
    # The kernel publishes no conversion for a clock that the user chose.
    done = run(X86_RECORD, *FAULTS.split(), "-k", "CLOCK_MONOTONIC_RAW", BRACKETS, cwd=tmp_path)
    assert "paired with the clock, to within" in run(DECODE, cwd=tmp_path).stdout
    check_recording(tmp_path / "perf.data", done.stdout)


@on(AMD64)
def test_the_control_page_in_a_guest(guest: Guest) -> None:
    shown = guest.run(f"{guest.recorder} --tsc").stdout
    assert "perf control page" in shown and PROVEN in shown
    guest.put(BRACKETS)
    done = guest.run(f"{guest.recorder} {FAULTS} ./brackets")
    data = guest.get("perf.data")
    assert "paired" not in run(DECODE, data).stdout
    check_recording(data, done.stdout)
