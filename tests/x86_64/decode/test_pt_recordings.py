"""Threads, time and chunks in intel_pt recordings that are built by hand."""

import struct
from pathlib import Path

import pytest

from tests.support.perfdata import INTEL_PT, TRUNCATED, Event, PerfData, text
from tests.support.programs import Word, addresses, summary

BASE = 0x400000
PMU = 8
PGD = b"\x01"
SYSCALL = b"\x0f\x05"
LOOP = b"\x90\x75\xfd" + SYSCALL  # nop; jne BASE; syscall


def tsc(value: int) -> bytes:
    return b"\x19" + value.to_bytes(7, "little")


def sync(time: int, ip: int = 0) -> bytes:
    fup = b"\x99\x01\xdd" + struct.pack("<Q", ip) if ip else b""
    return b"\x02\x82" * 8 + tsc(time) + fup + b"\x02\x23"


def enable(ip: int = BASE) -> bytes:
    return b"\x99\x01\xd1" + struct.pack("<Q", ip)


def recording(filters: str = "") -> PerfData:
    """A TSC tick is a nanosecond."""
    data = PerfData([Event("intel_pt//u", type=PMU, config=0x2401)])
    info = [PMU, 0, 1, 0, 1, 0x400, 0x800, 2, 0, 1, 0x200, 0x3C000, 0, 0, 2, 10, len(filters)]
    info += [word for (word,) in struct.iter_unpack("<Q", text(filters))]
    data.auxtrace_info(INTEL_PT, info)
    return data


def load(data: PerfData, pid: int, path: Path, code: bytes, time: int = 1) -> None:
    path.write_bytes(code.ljust(0x1000, b"\xcc"))
    data.comm(pid, path.name, exec=True, time=time)
    data.mmap(pid, BASE, 0x1000, path, time=time + 1)


def offsets(*arguments: Word) -> list[int]:
    return [address - BASE for address in addresses("--engine", "verify", *arguments)]


def test_a_thread_starts_before_its_switch_record(tmp_path: Path) -> None:
    data = recording()
    load(data, 10, tmp_path / "one", b"\x90" + SYSCALL)
    load(data, 20, tmp_path / "two", b"\x90\x90\x90" + SYSCALL)
    trace = sync(1000)
    for number, pid in enumerate([10, 20, 10], 1):
        trace += tsc(1000 * number) + enable() + PGD
        data.switch(pid, time=1000 * number + 50)
        data.switch(pid, out=True, time=1000 * number + 500)
    data.auxtrace(trace, cpu=0)
    path = data.write(tmp_path / "perf.data")
    assert offsets("--tid", 10, path) == [0, 1, 0, 1]
    assert offsets("--tid", 20, path) == [0, 1, 2, 3]
    assert summary(path)["instructions"] == 8


def test_exec_replaces_the_code_at_one_address(tmp_path: Path) -> None:
    data = recording()
    load(data, 10, tmp_path / "one", b"\x90" + SYSCALL)
    load(data, 10, tmp_path / "two", b"\x90\x90\x90" + SYSCALL, time=1500)
    data.auxtrace(sync(1000) + enable() + PGD + tsc(2000) + enable() + PGD, tid=10)
    path = data.write(tmp_path / "perf.data")
    assert offsets(path) == [0, 1, 0, 1, 2, 3]
    assert summary(path)["instructions"] == 6


def long_run(tmp_path: Path, piece: int, flags: int = 0) -> Path:
    """40 periods of 24,000 turns of the loop, a microsecond each, in chunks of `piece` bytes."""
    data = recording()
    load(data, 10, tmp_path / "loop", LOOP)
    trace = b"".join(sync(1000 * n, BASE) + b"\xfe" * 4000 for n in range(1, 41)) + b"\x04" + PGD
    for start in range(0, len(trace), piece):
        part = trace[start:][:piece]
        data.aux(start, len(part), flags, pid=10, time=50_000 + start)
        data.auxtrace(part, offset=start, tid=10)
    return data.write(tmp_path / "perf.data")


@pytest.mark.parametrize("piece", [1_000_000, 65_536, 4_040, 1_000])
def test_chunks_continue_one_another(tmp_path: Path, piece: int) -> None:
    result = summary("--engine", "verify", long_run(tmp_path, piece))
    assert result["instructions"] == 40 * 48_000 + 3
    assert not any(result["gaps"].values())


def test_truncation_is_a_gap_up_to_the_next_psb(tmp_path: Path) -> None:
    result = summary(long_run(tmp_path, 100_000, TRUNCATED))
    assert 39 * 48_000 < result["instructions"] < 40 * 48_000
    assert {cause for cause, count in result["gaps"].items() if count} == {"truncated"}


@pytest.mark.parametrize("period", [1, 17, 18, 36])
def test_time_selects_one_period(tmp_path: Path, period: int) -> None:
    span = f"0.{1000 * period:09},0.{1000 * period + 999:09}"
    assert summary("--time", span, long_run(tmp_path, 1_000_000))["instructions"] == 48_000


def test_a_direct_jump_leaves_a_filter_without_an_address(tmp_path: Path) -> None:
    """Erratum SKL014."""
    data = recording(f"filter 0x0/0x4@{tmp_path}/jumps")
    load(data, 10, tmp_path / "jumps", b"\xeb\x00\xeb\x00\x90" + SYSCALL)
    data.auxtrace(sync(1000) + (enable() + PGD) * 2, tid=10)
    assert offsets(data.write(tmp_path / "perf.data")) == [0, 2, 0, 2]


def test_a_compressed_return_goes_into_code_that_has_since_changed(tmp_path: Path) -> None:
    call, function = b"\xe8\x0b\0\0\0", SYSCALL + b"\xc3"
    data = recording()
    load(data, 10, tmp_path / "old", (call + SYSCALL).ljust(16) + function)
    load(data, 10, tmp_path / "new", (call + b"\x90" + SYSCALL).ljust(16) + function, time=1500)
    turn = enable() + PGD + b"%b" + enable(BASE + 18) + b"\x06" + PGD
    data.auxtrace(sync(1000) + turn % b"" + turn % tsc(2000) + bytes(32), tid=10)
    assert offsets(data.write(tmp_path / "perf.data")) == [0, 16, 18, 5, 0, 16, 18, 5, 6]


def test_threads_switch_inside_traced_kernel_code(tmp_path: Path) -> None:
    kernel = 0xFFFFFFFF81000000
    (tmp_path / "kernel").write_bytes(b"\x75\x00\x48\x0f\x07")  # jne; sysretq
    data = recording()
    load(data, 10, tmp_path / "one", b"\x90" + SYSCALL)
    load(data, 20, tmp_path / "two", b"\x90\x90\x90" + SYSCALL)
    data.switch(10, other=0, time=500)
    data.switch(10, out=True, other=20, time=1500)
    data.switch(20, other=10, time=1510)
    enter, leave = (b"\x6d" + address.to_bytes(8, "little")[:6] for address in (kernel, BASE))
    data.auxtrace(sync(1000, BASE) + enter + b"\x04" + tsc(2000) + leave + PGD + bytes(32), cpu=0)
    given: list[Word] = ["--image", f"{tmp_path}/kernel@{kernel:#x}", data.write(tmp_path / "data")]
    assert offsets("--tid", 10, *given) == [0, 1, kernel - BASE]
    assert offsets("--tid", 20, *given) == [kernel + 2 - BASE, 0, 1, 2, 3]


def test_a_tsc_that_jumps_back_is_reported(tmp_path: Path) -> None:
    data = recording()
    load(data, 10, tmp_path / "loop", LOOP)
    data.auxtrace(sync(10**12, BASE) + b"\xfe" * 70_000 + sync(2000, BASE) + b"\x04" + PGD, tid=10)
    result = summary(data.write(tmp_path / "perf.data"))
    assert result["instructions"] == 12 * 70_000 + 3
    assert any("time jumps" in warning for warning in result["warnings"])
