"""Trace is cut at AUX records, and each byte appears once."""

import random
from pathlib import Path

import pytest

from tests.common.perfdata.read.reading import Chunk, read_bytes
from tests.support.perfdata import OVERWRITE, TRUNCATED, USUAL, Event, PerfData, Sample

TRACE = bytes(random.Random(1).choices(range(1, 256), k=20000))


def chunks(folder: Path, data: PerfData) -> list[Chunk]:
    reading = read_bytes(folder, data.file())
    assert not reading.warnings
    return reading.chunks


def test_each_cpus_trace_is_cut_at_its_own_records(tmp_path: Path) -> None:
    data = PerfData()
    data.aux(0, 10, time=5, cpu=0, pid=7)
    data.auxtrace(TRACE[:25], cpu=0)
    data.auxtrace(TRACE[100:116], cpu=1)
    data.aux(0, 16, time=6, cpu=1, pid=9)
    data.aux(10, 15, TRUNCATED, time=8, cpu=0, pid=8)
    data.aux(25, 0, TRUNCATED, time=9, cpu=0, pid=8)
    data.aux(25, 5, time=11, cpu=0, pid=7)
    data.auxtrace(TRACE[25:30], offset=25, cpu=0)
    assert chunks(tmp_path, data) == [
        Chunk(0, 7, 0, False, False, 0, 5, TRACE[:10]),
        Chunk(0, 8, TRUNCATED, True, False, 5, 8, TRACE[10:25]),
        Chunk(0, 8, TRUNCATED, False, False, 8, 9, b""),
        Chunk(0, 7, 0, False, False, 9, 11, TRACE[25:30]),
        Chunk(1, 9, 0, False, False, 0, 6, TRACE[100:116]),
    ]


def test_a_threads_trace_follows_it_between_cpus(tmp_path: Path) -> None:
    data = PerfData()
    data.aux(0, 8, time=1, cpu=0, pid=7)
    data.aux(8, 8, time=2, cpu=3, pid=7)
    data.auxtrace(TRACE[:32], tid=7)
    found = [(c.ring, c.tid, c.end_time, c.data) for c in chunks(tmp_path, data)]
    assert found == [(0, 7, 1, TRACE[:8]), (0, 7, 2, TRACE[8:16]), (0, 7, -1, TRACE[16:32])]


def test_padding_is_no_trace_even_without_aux_records(tmp_path: Path) -> None:
    data = PerfData()
    data.auxtrace(TRACE[:13], tid=7)
    data.auxtrace(TRACE[13:21], offset=13, tid=7)
    found = [(c.continues, c.data) for c in chunks(tmp_path, data)]
    assert found == [(False, TRACE[:13]), (True, TRACE[13:21])]


@pytest.mark.parametrize("modulus", [4096, 2**40], ids=["ring offsets", "endless offsets"])
def test_overlapping_snapshots_are_counted_once(tmp_path: Path, modulus: int) -> None:
    data = PerfData()
    for head in 3001, 5000, 5000, 8999, 19000:
        start = max(head - 4096, 0)
        data.auxtrace(TRACE[start:head], offset=start % modulus, cpu=0)
    found = chunks(tmp_path, data)
    assert [c.continues for c in found] == [False, True, True, False]
    assert b"".join(c.data for c in found) == TRACE[:8999] + TRACE[14904:19000]


def test_a_snapshot_keeps_the_end_of_an_overwritten_record(tmp_path: Path) -> None:
    data = PerfData()
    for end in 1024, 2048, 3072:
        data.aux(end, 1024, OVERWRITE, time=end)
    data.auxtrace(TRACE[1536:3072], offset=1536, cpu=0)
    found = [(c.end_time, c.data) for c in chunks(tmp_path, data)]
    assert found == [(2048, TRACE[1536:2048]), (3072, TRACE[2048:3072])]


def test_trace_inside_samples_is_counted_once(tmp_path: Path) -> None:
    data = PerfData([Event(sample_type=USUAL | Sample.AUX)])
    for start in 0, 100, 1000:
        data.sample(1, time=start + 1, aux=TRACE[start:][:256])
    found = [(c.continues, c.end_time, c.data) for c in chunks(tmp_path, data)]
    assert found == [(0, 1, TRACE[:256]), (1, 101, TRACE[256:356]), (0, 1001, TRACE[1000:1256])]


def test_a_cut_payload_keeps_its_start(tmp_path: Path) -> None:
    data = PerfData()
    data.aux(0, 1000, time=1)
    data.auxtrace(TRACE[:1000], cpu=0)
    reading = read_bytes(tmp_path, data.pipe()[:-400])
    assert (reading.chunks[0].data, reading.chunks[0].cut_short) == (TRACE[:600], True)
    assert "is cut short at byte" in reading.warnings
