"""The flow view, and the order and selection that all views share."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support.emulated import ARCHITECTURES, Recording, build, record
from tests.support.programs import DECODE, addresses, run, summary
from tests.support.tiny import LOOP_CODE, LOOP_END, LOOP_START

each_architecture = pytest.mark.parametrize(
    "arch", [pytest.param(arch, marks=pytest.mark.xdist_group(arch)) for arch in ARCHITECTURES]
)


def threads(arch: str) -> Recording:
    return record(arch, build(arch, "threads.c"), per_thread=False, tick=3000)


def timed_addresses(*arguments: str | Path) -> list[tuple[str, int, int]]:
    text = run(DECODE, "script", "--ns", "--itrace=i1i", "-F", "tid,time,ip", *arguments).stdout
    return [
        (time[:-1], int(tid), int(ip, 16)) for tid, time, ip in map(str.split, text.splitlines())
    ]


@each_architecture
def test_lines_have_function_disassembly_and_source(arch: str) -> None:
    recording = threads(arch)
    done = run(DECODE, "flow", "--function", "main", recording.data)
    lines = [line for line in done.stdout.splitlines() if not line.startswith("#")]
    assert "emulated" in done.stderr
    assert "main+0x0 " in lines[0]
    assert all(re.search(r" main\+0x\w+ +\w.* [\w.]+:\d+$", line) for line in lines)
    assert any(re.search(r" ret\b", line) for line in lines)


@each_architecture
def test_last_shows_how_a_crash_came_about(arch: str) -> None:
    recording = record(arch, build(arch, "crash.c"), status=139)
    assert addresses("--last", 37, recording.data) == recording.path[-37:]


@each_architecture
def test_cpus_merge_in_time_order_whatever_the_jobs(arch: str) -> None:
    recording = threads(arch)
    entries = timed_addresses("--jobs=1", recording.data)
    paths = defaultdict(list)
    for _, tid, address in entries:
        paths[tid].append(address)
    assert paths == recording.paths
    times = [int(time.replace(".", "")) for time, _, _ in entries]
    assert times == sorted(times) and times[0] < times[-1]
    assert timed_addresses("--jobs=5", recording.data) == entries


@each_architecture
def test_selections_are_exact(arch: str) -> None:
    recording = threads(arch)
    entries = timed_addresses(recording.data)
    start, stop = entries[len(entries) // 2][0], entries[len(entries) * 3 // 4][0]
    inside = [ip for time, _, ip in entries if float(start) <= float(time) <= float(stop)]
    assert addresses("--time", f"{start},{stop}", recording.data) == inside
    assert summary("--time", f"{start},{stop}", recording.data)["instructions"] == len(inside)

    slices = [addresses("--time", f"25%/{n}", recording.data) for n in range(1, 5)]
    assert all(slices) and sum(slices, []) == [ip for _, _, ip in entries]

    tid = max(recording.paths)
    assert addresses("--tid", tid, recording.data) == recording.paths[tid]
    by_cpu = [summary("--cpu", cpu, recording.data, status=None) for cpu in ("0", "1-3")]
    assert sum(part["instructions"] for part in by_cpu) == len(entries)
    assert "--tid" in run(DECODE, "--tid", "1", recording.data, status=1).stderr


def test_a_segment_too_long_for_memory_comes_out_whole(tmp_path: Path) -> None:
    packets = 400_000  # of six taken branches each, with no sync point among them
    (tmp_path / "code.bin").write_bytes(LOOP_CODE)
    (tmp_path / "trace.pt").write_bytes(LOOP_START + b"\xfe" * packets + LOOP_END)
    arguments = ["--raw=pt", f"--image={tmp_path}/code.bin@0x401000", f"{tmp_path}/trace.pt"]
    text = run(DECODE, "flow", "--format=ip", "--engine=verify", *arguments).stdout
    assert text == "401000\n" + "401005\n401007\n" * (6 * packets + 3) + "401009\n40100a\n"
    no_room = run(DECODE, "flow", *arguments, status=1, env={"TMPDIR": "/nonexistent"})
    assert "TMPDIR" in no_room.stderr
