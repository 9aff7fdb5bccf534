"""Threads, children, libraries, snapshots and the ways of writing, on both architectures."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.emulated import (
    ARCHITECTURES, RECORDERS, Recording, build, libraries, perf_paths, record,
)
from tests.support.programs import DECODE, addresses, run, summary

pytestmark = pytest.mark.parametrize("arch", ARCHITECTURES)
CRASHED = 128 + signal.SIGSEGV


def decoded_paths(recording: Recording) -> dict[int, list[int]]:
    arguments = "--engine", "verify", recording.data
    return {tid: addresses("--tid", tid, *arguments) for tid in recording.paths}


def sideband(recording: Recording) -> str:
    shown = "--show-task-events", "--show-mmap-events", "--show-switch-events"
    return run("perf", "script", "--no-itrace", *shown, "-i", recording.data).stdout


def test_threads_share_and_change_cpus(arch: str) -> None:
    recording = record(arch, build(arch, "threads.c"), per_thread=False, tick=499)
    assert len(recording.paths) == 7
    assert perf_paths(recording.data) == recording.paths
    assert decoded_paths(recording) == recording.paths

    text = sideband(recording)
    assert (text.count("PERF_RECORD_FORK"), text.count("PERF_RECORD_EXIT")) == (6, 7)
    assert set(re.findall(r"COMM: worker-(\d)", text)) == set("012345")
    assert set(re.findall(rf" {recording.pid} +\[00(\d)\].*SWITCH IN", text)) == set("0123")


def test_per_thread_says_what_it_cannot_follow(arch: str) -> None:
    recording = record(arch, build(arch, "threads.c"), 2, 1)
    assert "--per-thread cannot follow" in recording.stderr
    assert addresses(recording.data) == recording.path


def test_a_child_is_followed(arch: str) -> None:
    recording = record(arch, build(arch, "children.c"), per_thread=False)
    assert len(recording.paths) == 2
    assert perf_paths(recording.data) == recording.paths
    assert decoded_paths(recording) == recording.paths


def test_exec_is_followed_up_to_a_crash(arch: str) -> None:
    children, crash = build(arch, "children.c"), build(arch, "crash.c")
    recording = record(arch, children, children, crash, "store", 9, per_thread=False)
    assert re.findall(r"COMM exec: (\w+)", sideband(recording)) == ["children", "children", "crash"]
    assert len(recording.paths) == 3
    assert decoded_paths(recording) == recording.paths


def test_a_thread_that_executes_becomes_the_first(arch: str) -> None:
    recording = record(arch, build(arch, "usurper.c"), build(arch, "calls.c"), per_thread=False)
    assert "fibonacci" in recording.stdout and len(recording.paths) == 3
    assert decoded_paths(recording) == recording.paths


def test_a_script_runs_under_its_interpreter(arch: str, tmp_path: Path) -> None:
    script = tmp_path / "script"
    script.write_text(f"#! {build(arch, 'children.c')} {build(arch, 'calls.c')}\n")
    script.chmod(0o755)
    recording = record(arch, script, per_thread=False)
    assert "fibonacci" in recording.stdout
    assert re.findall(r"COMM exec: (\w+)", sideband(recording)) == ["script", "calls"]


def test_an_exec_that_fails_changes_nothing(arch: str) -> None:
    recording = record(arch, build(arch, "children.c"), "/absent", per_thread=False, status=127)
    assert decoded_paths(recording) == recording.paths


def test_libraries_replace_each_other(arch: str) -> None:
    recording = record(arch, build(arch, "loader.c"), *libraries(arch), per_thread=False)
    first, second = (int(line.split()[0], 16) for line in recording.stdout.splitlines())
    assert first >> 12 == second >> 12
    assert addresses("--engine", "verify", recording.data) == recording.path


def test_the_recording_is_marked_and_outlives_its_program(arch: str, tmp_path: Path) -> None:
    program = Path(shutil.copy(build(arch, "calls.c"), tmp_path))
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)
    recording = record(arch, program, options=("-z",))
    assert build_id and build_id[1] in sideband(recording)
    assert perf_paths(recording.data) == {recording.pid: recording.path}
    program.unlink()
    assert summary(recording.data)["emulated"]
    assert addresses(recording.data) == recording.path


def test_a_pipe_holds_nothing_but_the_recording(arch: str, tmp_path: Path) -> None:
    command: list[str | Path] = [RECORDERS[arch], "--emulate", "-o", "-", build(arch, "calls.c")]
    environment = os.environ | {"HWTRACE_EMULATE_DUMP": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, check=True, timeout=60)
    assert b"fibonacci" in done.stderr
    flow = subprocess.check_output([DECODE, "flow", "--format", "ip", "-"], input=done.stdout)
    (dump,) = tmp_path.iterdir()
    assert [int(word, 16) for word in flow.split()] == list(memoryview(dump.read_bytes()).cast("Q"))


def test_a_closed_pipe_ends_the_run(arch: str) -> None:
    endless = '"$0" --emulate -o - "$1" 1000000 | head -c 50000 >/dev/null'
    program = build(arch, "mix.c")
    done = run("bash", "-o", "pipefail", "-c", endless, RECORDERS[arch], program, status=1)
    assert "Broken pipe" in done.stderr


@pytest.mark.parametrize("how", ["store", "wild"])
def test_a_snapshot_shows_the_way_to_a_crash(arch: str, how: str) -> None:
    options = "--snapshot-on", "crash", "-m", ",8"
    recording = record(arch, build(arch, "crash.c"), how, options=options, status=CRASHED)
    assert summary(recording.data)["trace_bytes"] <= 8 * 4096
    tail = addresses("--engine", "verify", recording.data)
    assert 10000 < len(tail) < len(recording.path)
    assert tail == recording.path[-len(tail):]
    assert perf_paths(recording.data) == {recording.pid: tail}


def test_signals_take_a_snapshot_and_end_the_run(arch: str, tmp_path: Path) -> None:
    data = tmp_path / "perf.data"
    program = build(arch, "waiter.c")
    command: list[str | Path] = [RECORDERS[arch], "--emulate", "-S", "-o", data, program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout and recorder.stdout.readline() == b"waiting\n"
        recorder.send_signal(signal.SIGUSR2)
        recorder.send_signal(signal.SIGTERM)
        assert recorder.wait(60) == 128 + signal.SIGTERM
    assert summary(data)["instructions"] > 10000
