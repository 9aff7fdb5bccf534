"""The forms that a recording takes, and the fields of its samples."""

import os
import subprocess
from array import array
from pathlib import Path

import pytest

from tests.common.perfdata.read.reading import INSPECT, read, read_bytes, read_piped
from tests.support.perfdata import UNTIMED, USUAL, Event, PerfData, Record, Sample, record, words
from tests.support.programs import run


def two_cpus(event: Event = Event()) -> PerfData:
    """Each CPU's records are in order, and the file's are not."""
    data = PerfData([event])
    data.sample(0x1010, pid=7, time=30, cpu=1)
    data.sample(0x1020, pid=7, time=50, cpu=1)
    data.comm(7, "demo", time=10, exec=True)
    data.mmap(7, 0x1000, 0x1000, "/no/first", time=20)
    data.mmap(7, 0x1000, 0x1000, "/no/second", time=40)
    data.round()
    return data


EXPECTED = [(30, "demo", "/no/first"), (50, "demo", "/no/second")]


@pytest.mark.parametrize("size", [64, 80, 128, 136, 400])
@pytest.mark.parametrize("packing", [None, Record.COMPRESSED, Record.COMPRESSED2])
def test_every_form_gives_the_same(tmp_path: Path, size: int, packing: Record | None) -> None:
    data = two_cpus(Event(size=size))
    if packing:
        data.compress(packing, piece=37)
    for content in data.file(), data.pipe():
        for reading in read_bytes(tmp_path, content), read_piped(tmp_path / "perf.data"):
            assert [(s.time, s.comm, s.image) for s in reading.samples] == EXPECTED
            assert not reading.warnings


def test_stock_perf_reads_what_the_builder_writes(tmp_path: Path) -> None:
    path = two_cpus().write(tmp_path / "perf.data")
    lines = run("perf", "script", "-f", "-F", "comm,ip,dso", "-i", path).stdout
    assert lines.split() == ["demo", "1010", "(/no/first)", "demo", "1020", "(/no/second)"]


def test_a_folder_is_read(tmp_path: Path) -> None:
    (tmp_path / "kcore_dir").mkdir()
    assert "holds neither" in read(tmp_path).error
    two_cpus().write(tmp_path / "data")
    assert read(tmp_path).totals.samples == 2
    (tmp_path / "data.0").touch()
    assert "--threads" in read(tmp_path).error


def test_a_fifo_is_read_by_name(tmp_path: Path) -> None:
    (tmp_path / "saved").write_bytes(two_cpus().pipe())
    os.mkfifo(tmp_path / "fifo")
    with subprocess.Popen(["cp", tmp_path / "saved", tmp_path / "fifo"]):
        assert read(tmp_path / "fifo").totals.samples == 2


def test_untimed_records_keep_their_order(tmp_path: Path) -> None:
    data = PerfData([Event(sample_type=UNTIMED, period=9)])
    for name in "ab":
        data.comm(7, name, exec=True)
        data.mmap(7, 0x1000, 0x1000, f"/no/{name}")
        data.sample(0x1000, pid=7)
    found = [(s.time, s.period, s.comm, s.image) for s in read_bytes(tmp_path, data.file()).samples]
    assert found == [(0, 9, "a", "/no/a"), (0, 9, "b", "/no/b")]


def test_events_of_different_layouts_share_a_file(tmp_path: Path) -> None:
    loads = USUAL | Sample.ADDR | Sample.CALLCHAIN | Sample.WEIGHT_STRUCT | Sample.DATA_SRC
    data = PerfData([Event("ticks"), Event("loads", sample_type=loads)])
    data.sample(1, time=1)
    data.sample(2, time=2, event=1, address=3, callchain=[8, 9], weight=7 << 32 | 4, data_source=5)
    data.add(Record.LOST, words(1, 11), time=3)
    reading = read_bytes(tmp_path, data.pipe())
    found = [(s.event, s.address, s.weight, s.data_source) for s in reading.samples]
    assert found == [("ticks", 0, 0, 0), ("loads", 3, 4, 5)]
    assert reading.totals.lost_records == 11


def test_the_variable_fields_of_a_sample(tmp_path: Path) -> None:
    fields = Sample.READ | Sample.BRANCH_STACK | Sample.REGS_USER | Sample.STACK_USER
    # A group with times, IDs and losses; branches with an index and counters; three registers.
    attr = words(1 | 96 << 32, 0, 1, fields | Sample.DATA_SRC, 0b11111, 0, 0, 0, 0, 5 << 17, 0xB, 0)
    counts = words(2, 100, 200, 10, 1, 0, 20, 2, 0)
    body = counts + words(1, 31, 4, 5, 6, 99) + words(2, 7, 8, 9) + words(16, 0xAB, 0xCD, 8, 42)
    stream = b"PERFILE2" + words(16) + record(Record.ATTR, attr) + record(Record.SAMPLE, body)
    (sample,) = read_bytes(tmp_path, stream).samples
    assert (sample.counts, sample.data_source) == ("1=10 2=20 ", 42)
    assert sample[-3:] == (words(4, 5, 6).hex(), words(7, 8, 9).hex(), words(0xAB).hex())


def test_a_live_stream_yields_samples_before_it_ends() -> None:
    data = two_cpus()
    data.sample(0x1030, pid=7, time=60)
    with subprocess.Popen(
        ["timeout", "60", INSPECT, "-l", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as reader:
        assert reader.stdin and reader.stdout
        reader.stdin.write(data.pipe()[:-5])
        reader.stdin.flush()
        early = [reader.stdout.readline().split() for _ in range(3)][1:]
        assert [(int(w[1]), w[11].decode(), w[12].decode()) for w in early] == EXPECTED
        late, _ = reader.communicate(data.pipe()[-5:])
    assert late.startswith(b"sample\t60\t") and b"end\t3\t" in late


@pytest.mark.once
@pytest.mark.parametrize("mode", ["-q", "-ql"])
def test_a_long_pipe_needs_little_memory(tmp_path: Path, mode: str) -> None:
    command = ["/usr/bin/time", "-f%M", "-o", str(tmp_path / "peak"), str(INSPECT), mode, "-"]
    data = PerfData()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        assert reader.stdin
        reader.stdin.write(data.pipe())
        for number in range(3200):
            data.records.clear()
            data.aux(number << 16, 1 << 16, time=number + 1)
            data.auxtrace(b"x" * (1 << 16), offset=number << 16, cpu=0)
            data.round()
            reader.stdin.write(b"".join(data.records))
        output, _ = reader.communicate()
    assert output.endswith(b"end\t0\t%d\t0\t0\t0\t0\n" % (200 << 20))
    assert int((tmp_path / "peak").read_text()) < 100_000


@pytest.mark.once
def test_millions_of_samples_come_in_time_order(tmp_path: Path) -> None:
    """Enough that their index moves to a file, and grows there."""
    count = 2_200_000
    data = PerfData([Event(sample_type=Sample.TIME)])
    fields = array("Q", record(Record.SAMPLE, words(0))) * count
    fields[1::2] = array("Q", (time ^ 0x3FF for time in range(77, 77 + count)))
    data.records.append(fields.tobytes())
    assert read("-q", data.write(tmp_path / "perf.data")).totals.samples == count
