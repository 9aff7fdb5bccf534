"""Real recordings of a software event on this machine, read by stock perf and by decode."""

import contextlib
import os
import platform
import re
import resource
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.support.emulated import build
from tests.support.programs import CS_RECORD, DECODE, X86_RECORD, Word, run, summary

HOST = "arm64" if platform.machine() == "aarch64" else "x86_64"
RECORD: list[Word] = [CS_RECORD if HOST == "arm64" else X86_RECORD, "-e", "cpu-clock:u"]
BUSY = {"first", "second", "in_thread", "in_child"}
pytestmark = pytest.mark.xdist_group("record_session")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def busy(*flags: str) -> Path:
    return build(HOST, Path(__file__).with_name("busy.c"), "-O0", *flags)


def seen_by_perf(*options: Word) -> set[str]:
    return BUSY & set(run("perf", "script", "-F", "ip,sym", *options).stdout.split())


def seen_by_decode() -> set[str]:
    return BUSY & set(run(DECODE, "report").stdout.split())


@contextlib.contextmanager
def started(*command: Word) -> Iterator[subprocess.Popen[str]]:
    """Its standard streams are pipes. It yields once the command has said something."""
    pipe = subprocess.PIPE
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            hear(process)
            yield process
        finally:
            process.kill()


def hear(process: subprocess.Popen[str]) -> None:
    assert process.stdout and process.stdout.readline() == "here\n"


def tell(process: subprocess.Popen[str]) -> None:
    assert process.stdin
    process.stdin.write("\n")
    process.stdin.flush()


@pytest.mark.parametrize("options", ["-q", "-z", "-gdW -c 300000", "--call-graph dwarf -k mono"])
def test_threads_and_children_are_followed(options: str) -> None:
    run(*RECORD, *options.split(), busy(), "first", "thread", "join", "child")
    assert seen_by_perf() == seen_by_decode() == {"first", "in_thread", "in_child"}
    assert summary()["samples"] == len(run("perf", "script", "-G", "-F", "tid").stdout.split())


def test_per_thread_says_what_it_cannot_follow() -> None:
    done = run(*RECORD, "--per-thread", busy(), "first", "thread", "join", "child")
    assert "started a thread" in done.stderr and "started a child process" in done.stderr
    assert seen_by_perf() == {"first"}


@pytest.mark.parametrize("options", [[], ["-z"]], ids=["plain", "compressed"])
def test_a_pipe_holds_nothing_of_the_workloads_output(options: list[str]) -> None:
    piped = "sh", "-c", '"$@" | cat >stream', "-"
    done = run(*piped, *RECORD, *options, "-o-", busy(), "say", "first")
    assert "here" in done.stderr
    with open("stream") as stream:
        assert "first" in run("perf", "script", "-i", "-", stdin=stream).stdout
    assert summary("stream")["samples"] > 50


@pytest.mark.parametrize(
    "option, expected", [("-p", {"second", "in_thread"}), ("-t", {"second"})], ids=["pid", "tid"]
)
def test_a_running_process_is_recorded_until_it_ends(option: str, expected: set[str]) -> None:
    os.mkfifo("control")
    with started(busy(), "first", "waiter", "say", "join", "second") as process:
        control = "--control", "fifo:control,/dev/stdout"
        words = [str(word) for word in (*RECORD, *control, option, process.pid)]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as recorder:
            Path("control").write_text("ping\n")
            assert recorder.stdout and recorder.stdout.read(5) == b"ack\n\0"
            tell(process)
            assert recorder.wait(60) == 0
    assert seen_by_perf() == seen_by_decode() == expected


def test_a_thread_that_starts_while_attaching_is_recorded() -> None:
    """The recorder is held early in its work on the first CPU, and the thread runs on the last."""
    os.mkfifo("control")
    last_cpu = "taskset", "-c", max(os.sched_getaffinity(0))
    with started(*last_cpu, busy(), "idlers", "say", "wait", "waiter", "say", "join") as process:
        control = "--control", "fifo:control,/dev/stdout"
        words = [str(word) for word in (*RECORD, *control, "-p", process.pid)]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as recorder:
            while not os.path.lexists(f"/proc/{recorder.pid}/fd/30"):
                assert recorder.poll() is None
            recorder.send_signal(signal.SIGSTOP)
            tell(process)
            hear(process)
            recorder.send_signal(signal.SIGCONT)
            Path("control").write_text("ping\n")
            assert recorder.stdout and recorder.stdout.read(5) == b"ack\n\0"
            tell(process)
            assert recorder.wait(60) == 0
    assert seen_by_decode() == {"in_thread"}


def test_control_enables_and_disables() -> None:
    for fifo in "control", "ack":
        os.mkfifo(fifo)
    steps = "first say wait second say wait child".split()
    with started(*RECORD, "-D", -1, "--control", "fifo:control,ack", busy(), *steps) as recorder:
        with open("ack", "rb", buffering=0) as replies:
            for command in "Enable\r\n", "disable\n":
                Path("control").write_text(command)
                assert replies.read(5) == b"ack\n\0"
                tell(recorder)
                if command.startswith("E"):
                    hear(recorder)
        assert recorder.wait(60) == 0
    assert seen_by_perf() == {"second"}


def test_a_delay_that_outlasts_the_workload() -> None:
    assert "0 samples" in run(*RECORD, "-D", 100000, busy(), "first").stderr


def test_the_status_is_the_workloads_and_the_old_file_is_kept() -> None:
    Path("perf.data").write_text("earlier")
    assert "not in PATH" in run(*RECORD, "no-such-program", status=1).stderr
    assert "no process" in run(*RECORD, "-p", 2**22 + 1, status=1).stderr
    assert not Path("perf.data.old").exists()
    run(*RECORD, "sh", "-c", "exit 7", status=7)
    assert Path("perf.data.old").read_text() == "earlier"
    assert Path("perf.data").stat().st_mode & 0o777 == 0o600
    run(*RECORD, busy(), "abort", status=128 + signal.SIGABRT)


def test_an_interrupt_ends_the_workload_and_closes_the_file() -> None:
    with started(*RECORD, busy(), "first", "say", "wait") as recorder:
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == 128 + signal.SIGTERM
    assert seen_by_perf() == {"first"}


def test_sigkill_leaves_what_is_older_than_a_second() -> None:
    with started(*RECORD, "-z", busy(), "first", "say", "wait"):
        time.sleep(1)
    assert seen_by_decode() == {"first"}


@pytest.mark.parametrize("room, status", [(200 << 10, 1), (64 << 10, 0)], ids=["records", "code"])
def test_a_full_disk_ends_in_a_readable_file(room: int, status: int) -> None:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    options = ["--call-graph", "dwarf,512", "-m", "64K"] if status else []
    steps = ["first"] * (20 if status else 1)
    done = run(*RECORD, *options, busy(), *steps, status=status, preexec_fn=limit)
    assert "File too large" in done.stderr
    assert seen_by_perf() == seen_by_decode() == {"first"}


def test_a_closed_pipe_ends_the_recording() -> None:
    script = '{ "$@"; echo $? >status; } | head -c 3000 >/dev/null'
    done = run("sh", "-c", script, "-", *RECORD, "-o-", busy(), *["first"] * 1000)
    assert "Broken pipe" in done.stderr and Path("status").read_text() == "1\n"


@pytest.mark.parametrize("output, message", [("-", "stalled"), ("fifo", "nothing has opened")])
def test_an_interrupt_ends_the_wait_for_a_reader(output: str, message: str) -> None:
    os.mkfifo("fifo")
    command = *RECORD, "--call-graph", "dwarf", "-o", output, busy(), *["first"] * 10, "wait"
    words, pipe = [str(word) for word in command], subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe) as recorder:
        # The first may only end the recording, if the pipe is not yet full.
        for patience in 2, 15, 15:
            with contextlib.suppress(subprocess.TimeoutExpired):
                recorder.wait(patience)
            recorder.terminate()
        recorder.kill()
        assert recorder.wait() == 1
        assert message in recorder.communicate()[1].decode()


@pytest.mark.parametrize("afterwards", [":", "{} second second"], ids=["at-the-end", "midway"])
def test_lost_records_are_counted_with_a_remedy(afterwards: str) -> None:
    stall = f"kill -STOP $PPID; {busy()} first; kill -CONT $PPID; {afterwards.format(busy())}"
    one_cpu = "taskset", "-c", min(os.sched_getaffinity(0))
    closing = run(*one_cpu, *RECORD, "-m", 1, "sh", "-c", stall).stderr
    assert re.search(r"with losses.*\n  lost \d+ records to a full ring: try -m", closing)


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["build-id", "hash"])
def test_a_program_that_is_deleted_is_still_embedded(flags: tuple[str, ...]) -> None:
    shutil.copy(busy(*flags), "doomed")
    assert "code is embedded" in run(*RECORD, "./doomed", "first", "vanish").stderr
    assert seen_by_decode() == {"first"}


def test_without_embedding_only_the_same_file_is_used() -> None:
    shutil.copy(busy("-Wl,--build-id=none"), "program")
    assert "no programs are embedded" in run(*RECORD, "--no-embed", "./program", "first").stderr
    assert seen_by_decode() == {"first"}
    with open("program", "ab") as program:
        program.write(b"rebuilt")
    assert seen_by_decode() == set()


def test_what_passes_the_limit_is_named() -> None:
    done = run(*RECORD, "--embed-limit", "500K", busy(), "first")
    assert re.search(r"libc\.so\.6 is not embedded: .* --embed-limit", done.stderr)
    assert "1 left out" in done.stderr and Path("perf.data").stat().st_size < 500 << 10


def test_a_jits_files_are_embedded_as_they_end_up() -> None:
    done = run(*RECORD, busy(), "jit")
    contents = {name: Path(name).read_text() for name in done.stdout.splitlines()}
    assert len(contents) == 2 and "-k mono" in done.stderr
    for name in contents:
        os.unlink(name)
    run(DECODE, "extract", "-o", "files")
    assert {name: Path(f"files{name}").read_text() for name in contents} == contents


def test_a_file_in_another_mount_namespace() -> None:
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a mount namespace")
    os.mkdir("inside")
    shutil.copy("/bin/true", "inside/program")
    script = f"mount -t tmpfs none inside; cp {busy()} inside/program; inside/program first first"
    run(*RECORD, "unshare", "-rm", "sh", "-ec", script)
    assert seen_by_decode() == {"first"}
