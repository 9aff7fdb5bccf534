"""Cut, damaged and hostile files."""

import itertools
import random
from pathlib import Path

import pytest

from tests.common.perfdata.read.reading import Reading, read_all, read_bytes
from tests.support.perfdata import PerfData, Record, record, words
from tests.support.programs import capture

REAL = [
    "samples/sleep.data",
    "samples/sleep.compressed.pipe.data",
    "samples/sleep.compressed2.data",
    "samples/perf.data.branch-4.14",
    "simpleperf/perf_etm.data",
    "guest/arm64/snap-6.12.data",
]


def busy() -> PerfData:
    data = PerfData()
    for number in range(40):
        data.sample(0x1000, time=number + 1)
        data.aux(64 * number, 64, time=number + 1)
        data.auxtrace(bytes([200 + number]) * 64, offset=64 * number, cpu=0)
        data.round()
    return data


def read_each(folder: Path, contents: list[bytes]) -> list[Reading]:
    for number, content in enumerate(contents):
        (folder / str(number)).write_bytes(content)
    readings = read_all("-q", *range(len(contents)), cwd=folder)
    assert len(readings) == len(contents)
    return readings


@pytest.mark.parametrize("form", ["closed", "killed", "pipe"])
def test_all_before_a_cut_is_kept(tmp_path: Path, form: str) -> None:
    data = busy()
    whole = data.pipe() if form == "pipe" else data.file(closed=form == "closed")
    start = whole.index(data.records[0])
    ends = list(itertools.accumulate(map(len, data.records), initial=start))[1:]
    cuts = random.Random(form).sample(range(start, len(whole)), 200)
    for cut, reading in zip(cuts, read_each(tmp_path, [whole[:cut] for cut in cuts])):
        assert reading.totals.samples == sum(end <= cut for end in ends[::4])
        trace = sum(min(max(cut - end + 64, 0), 64) for end in ends[2::4])
        assert reading.totals.trace_bytes == trace
        # A stream of perf's that ends between records looks whole.
        if form != "pipe" or cut not in [start, *ends]:
            assert reading.totals.cut_short and "cut short" in reading.warnings


@pytest.mark.parametrize("name", REAL)
def test_real_files_survive_cuts_and_damage(tmp_path: Path, name: str) -> None:
    whole = capture(name).read_bytes()
    chance = random.Random(name)
    cuts = [whole[:size] for size in sorted(chance.sample(range(len(whole)), 60))]
    damaged = [bytearray(whole) for _ in range(100)]
    for content in damaged:
        for _ in range(8):
            content[int(len(whole) * chance.random() ** 2)] = chance.choice([0, 1, 71, 128, 255])
    readings = read_each(tmp_path, cuts + [bytes(content) for content in damaged])
    kept = [reading.totals[:2] for reading in readings[:60]]
    assert kept == sorted(kept)
    assert whole[8] == 16 or all(r.error or r.totals.cut_short for r in readings[:60])


@pytest.mark.parametrize("header", [bytes(8), b"\xff" * 8, words(9 | 4 << 48)])
def test_reading_resumes_after_a_broken_record(tmp_path: Path, header: bytes) -> None:
    data = busy()
    data.records[40] = header + data.records[40][8:]
    reading = read_bytes(tmp_path, data.file())
    assert reading.totals[:2] == (39, 40 * 64) and "reading resumes at byte" in reading.warnings


def test_a_wild_trace_size_does_not_swallow_the_file(tmp_path: Path) -> None:
    data = busy()
    data.records[42] = data.records[42][:8] + words(2**63) + data.records[42][16:]
    reading = read_bytes(tmp_path, data.file())
    assert reading.totals[:2] == (40, 40 * 64) and reading.totals.damaged


def test_a_sample_that_is_too_short_is_left_out(tmp_path: Path) -> None:
    data = busy()
    data.records[0] = record(Record.SAMPLE, words(1, 2))
    reading = read_bytes(tmp_path, data.file())
    assert reading.totals.samples == 39 and "do not fit" in reading.warnings


def test_a_killed_recorders_file_is_recovered(tmp_path: Path) -> None:
    reading = read_bytes(tmp_path, busy().file(closed=False))
    assert reading.totals.samples == 40 and "was never closed" in reading.warnings
    assert reading.samples[0].event == "cpu-clock:HG"


def test_a_stream_of_ours_without_its_end_is_cut_short(tmp_path: Path) -> None:
    data = busy()
    data.addition(1, b"x86-record\0")
    assert read_bytes(tmp_path, data.pipe()).totals.cut_short
    data.addition(2, b"disk full\0")
    reading = read_bytes(tmp_path, data.pipe())
    assert not reading.totals.cut_short and "stopped early: disk full" in reading.warnings


def test_unpacking_is_bounded(tmp_path: Path) -> None:
    """64 KB that unpack to 2 GB: each block of four bytes repeats one 128 Ki times."""
    data = busy()
    skipped = record(Record.AUXTRACE, words(2**40, 0, 0, 0, 0))
    stored = (len(skipped) << 3).to_bytes(3, "little") + skipped
    repeated = (1 << 20 | 2).to_bytes(3, "little") + b"B"
    data.add(Record.COMPRESSED, b"\x28\xb5\x2f\xfd\x00\x38" + stored + repeated * 16000)
    reading = read_bytes(tmp_path, data.file())
    assert reading.totals.samples == 40 and "grows past the limit" in reading.warnings


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "is empty"),
        (b"hello, world; this is text\n", "is not a trace"),
        (b"\x7fELF" + bytes(60), "an ELF file"),
        (b"\x1f\x8b" + bytes(60), "gzip"),
        (b"2ELIFREP" + bytes(200), "big-endian"),
        (b"PERFI", "cut short"),
        (b"PERFILE2" + words(104) + bytes(200), "lists no events"),
        (b"PERFILE2" + words(16), "describes no event"),
    ],
)
def test_what_is_no_recording_is_named(tmp_path: Path, content: bytes, cause: str) -> None:
    assert cause in read_bytes(tmp_path, content).error
