"""flow --before-samples, on trace and samples that are built by hand."""

import struct
from pathlib import Path

from tests.support.perfdata import Event, PerfData
from tests.support.programs import DECODE, run
from tests.x86_64.decode.test_pt_recordings import BASE, PGD, enable, load, recording, sync, tsc

# 0: jne 3; 2: nop; 3: nop; 4: nop; 5: jne 0; 7: syscall
CODE = bytes.fromhex("7501 90 90 90 75f9 0f05")
SHORT_TURN, LONG_TURN = b"\x0e", b"\x0a"  # TNT: the first branch is taken, or not
LEAVE = b"\x0c" + PGD


def traced(folder: Path, packets: bytes) -> PerfData:
    data = recording()
    data.events.append(Event())
    load(data, 10, folder / "code", CODE)
    data.auxtrace(sync(1000) + enable() + packets, tid=10)
    return data


def sample(data: PerfData, offset: int, time: int, exact: bool) -> None:
    data.sample(BASE + offset, pid=10, time=time, event=1)
    record = bytearray(data.records[-1])
    record[5] |= exact << 6  # PERF_RECORD_MISC_EXACT_IP
    data.records[-1] = bytes(record)


def paths(folder: Path, data: PerfData) -> list[tuple[list[int], str]]:
    """For each sample, the offsets of the instructions before it, and what is said after it."""
    text = run(DECODE, "flow", "--before-samples=4", data.write(folder / "perf.data")).stdout
    found = []
    for part in text.split("\n\n")[:-1]:
        path, after = part.split("-- sample of")
        rows = [line.split() for line in path.splitlines() if "code+0x" in line]
        found.append(([int(row[1], 16) - BASE for row in rows], after.partition("\n")[2]))
    return found


def test_a_precise_sample_ends_the_pass_of_its_time(tmp_path: Path) -> None:
    turns = [SHORT_TURN, LONG_TURN, SHORT_TURN, SHORT_TURN * 3, LEAVE]
    data = traced(tmp_path, b"".join(tsc(2000 + 100 * n) + turn for n, turn in enumerate(turns)))
    for time in 2150, 2250, 2350:
        sample(data, 3, time, exact=True)
    first, second, third = paths(tmp_path, data)
    assert (first, second) == (([5, 0, 2, 3], ""), ([4, 5, 0, 3], ""))
    assert "the last of 3 passes" in third[1]


def test_an_interrupt_marks_its_sample(tmp_path: Path) -> None:
    interrupt = b"\x04" + tsc(3000) + b"\xdd" + struct.pack("<Q", BASE + 4) + PGD
    rest = tsc(4000) + enable(BASE + 4) + b"\x04" + PGD
    data = traced(tmp_path, tsc(2000) + SHORT_TURN + interrupt + rest)
    sample(data, 4, 3500, exact=False)
    assert paths(tmp_path, data) == [([5, 0, 2, 3], "")]


def test_an_old_pass_or_none_is_called_so(tmp_path: Path) -> None:
    turns = [LONG_TURN, *[SHORT_TURN] * 5, LEAVE]
    data = traced(tmp_path, b"".join(tsc(2000 + 100 * n) + turn for n, turn in enumerate(turns)))
    sample(data, 2, 2550, exact=True)
    sample(data, 64, 2560, exact=True)
    old, none = paths(tmp_path, data)
    assert "550 ns older than the sample" in old[1]
    assert not none[0] and "does not pass" in none[1]
