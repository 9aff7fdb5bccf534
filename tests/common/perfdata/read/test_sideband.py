"""What the records say of code and threads reaches the history, in time order."""

import struct
from pathlib import Path

from tests.common.perfdata.read.reading import read_bytes
from tests.support.perfdata import (
    INTEL_PT,
    SAMPLE_ID_ALL,
    UNTIMED,
    USE_CLOCKID,
    USUAL,
    Event,
    PerfData,
    Sample,
    words,
)

TEXT = 0xFFFFFFFF81000000


def code(folder: Path, data: PerfData, *places: tuple[int, int, int]) -> list[list[str]]:
    """The image, function and first two bytes at each (process, time, address)."""
    queries = [f"-c{pid},{time},{address}" for pid, time, address in places]
    return read_bytes(folder, data.file(), *queries).answers


def running(folder: Path, data: PerfData, *times: int) -> list[int]:
    answers = read_bytes(folder, data.file(), *(f"-r0,{time}" for time in times)).answers
    return [int(answer[0]) for answer in answers]


def test_switches_of_traced_tasks(tmp_path: Path) -> None:
    data = PerfData()
    data.itrace_start(7, time=100)
    data.switch(7, out=True, time=200)
    data.switch(8, time=400)
    data.exit(8, time=500)
    data.switch(7, time=700)
    assert running(tmp_path, data, 90, 210, 390, 510, 690) == [7, 7, 8, 8, 7]


def test_switches_of_a_whole_cpu(tmp_path: Path) -> None:
    data = PerfData()
    data.switch(7, out=True, other=8, time=200)
    data.switch(8, other=7, time=210)
    data.exit(8, time=300)
    data.switch(8, out=True, other=0, time=400)
    assert running(tmp_path, data, 100, 205, 390, 400) == [7, 8, 8, 0]


def test_switches_from_the_tracepoint(tmp_path: Path) -> None:
    data = PerfData([Event("sched:sched_switch", type=2, sample_type=USUAL | Sample.RAW)])
    data.auxtrace_info(INTEL_PT, [])
    data.sample(TEXT, pid=7, time=200, raw=bytes(56) + struct.pack("<ii", 8, 120))
    assert running(tmp_path, data, 100, 300) == [7, 8]


def test_pokes_and_bpf_programs_apply_in_time_order(tmp_path: Path) -> None:
    data = PerfData()
    data.poke(TEXT + 16, b"\x02\x02", b"\x03\x03", time=20, cpu=1)
    data.ksymbol(TEXT + 0x8000, 64, "bpf_prog_b", time=20, cpu=1)
    data.mmap(-1, TEXT, 0x1000, "[kernel.kallsyms]_text", offset=TEXT)
    data.poke(TEXT + 16, b"\x01\x01", b"\x02\x02", time=10)
    data.ksymbol(TEXT + 0x8000, 64, "bpf_prog_a", time=10)
    poked = code(tmp_path, data, *((1, time, TEXT + 16) for time in (5, 15, 25)))
    assert [answer[2] for answer in poked] == ["0101", "0202", "0303"]
    named = code(tmp_path, data, *((1, time, TEXT + 0x8004) for time in (15, 25)))
    assert [answer[1] for answer in named] == ["bpf_prog_a", "bpf_prog_b"]


def test_a_jitdump_places_each_function_at_its_time(tmp_path: Path) -> None:
    dump = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 7, 0, 0)
    for index, (time, name, body) in enumerate([(20, b"old\0", b"\1\1"), (40, b"new\0", b"\2\2")]):
        load = struct.pack("<II", 7, 7) + words(0x5000, 0x5000, 2, index) + name + body
        dump += struct.pack("<IIQ", 0, 16 + len(load), time) + load
    (tmp_path / "jit-7.dump").write_bytes(dump)
    data = PerfData([Event(flags=SAMPLE_ID_ALL | USE_CLOCKID)])
    data.mmap(7, 0x9000, 0x1000, tmp_path / "jit-7.dump", time=10)
    data.mmap(7, 0x5000, 0x1000, "//anon", time=25)
    answers = code(tmp_path, data, (7, 30, 0x5000), (7, 50, 0x5000))
    assert [answer[1:] for answer in answers] == [["old", "0101"], ["new", "0202"]]


def test_a_perf_map_names_anonymous_code(tmp_path: Path) -> None:
    data = PerfData()
    data.embed("/tmp/perf-7.map", b"5010 20 compiled\n")
    data.mmap(7, 0x5000, 0x1000, "//anon", time=1)
    assert code(tmp_path, data, (7, 2, 0x5018)) == [["/tmp/perf-7.map", "compiled", ""]]


def test_data_mappings_do_not_hide_code(tmp_path: Path) -> None:
    data = PerfData()
    data.mmap(7, 0x5000, 0x1000, "/no/data", executable=False, time=1)
    assert code(tmp_path, data, (7, 2, 0x5000)) == [["nothing"]]


def test_untimed_trace_finds_code_from_before_an_exec(tmp_path: Path) -> None:
    data = PerfData([Event(sample_type=UNTIMED)])
    data.mmap(7, 0x5000, 0x1000, "/no/first")
    data.comm(7, "second", exec=True)
    data.mmap(7, 0x7000, 0x1000, "/no/second")
    answers = code(tmp_path, data, (7, 0, 0x7000), (7, 2**63, 0x5000))
    assert [answer[0] for answer in answers] == ["/no/second", "/no/first"]
