"""User probes on the host, if the tests run as root. tests/guest/test_probes.py needs no root."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.common.record.probe.scenarios import INET_PTON, PROGRAMS, check_resolver, resolver
from tests.common.symbols.inspection import COLLECTED, INLINED, example, stacks
from tests.support.emulated import build
from tests.support.programs import X86_RECORD, Word, run

# The flags, and whether clang compiles.
BUILDS = [((), False), ((), True), (COLLECTED, False), (COLLECTED, True)]


@pytest.fixture(autouse=True)
def needs_tracefs() -> None:
    script = "mount -t tracefs none /mnt && test -w /mnt/uprobe_events"
    if run("unshare", "--mount", "sh", "-c", script, status=None).returncode:
        pytest.skip("this user may not define probes")


def probe(folder: Path, event: str, *command: Word) -> Path:
    run(X86_RECORD, "-e", event, "-o", folder / "perf.data", "--", *command)
    return folder / "perf.data"


def hits(folder: Path, program: Path, place: str) -> list[str]:
    recording = probe(folder, f"probe:{program}:{place}", program)
    return [stack.functions[0] for stack in stacks(recording)]


def test_stacks_in_a_process_its_child_and_its_thread(tmp_path: Path) -> None:
    recording = probe(tmp_path, INET_PTON, resolver("x86_64"))
    check_resolver(recording)
    # libc6-dbg names libc's local functions.
    assert not [stack for stack in stacks(recording) if "?" in stack.functions]


@pytest.mark.parametrize("flags, clang", [*BUILDS, ((*COLLECTED, "-gdwarf-4", "-O0"), False)])
def test_six_calls_are_six_hits(tmp_path: Path, flags: tuple[str, ...], clang: bool) -> None:
    program = example(*flags, clang=clang)
    expected = ["main", *["outer"] * 4, "counted"]
    assert hits(tmp_path, program, "counted") == expected
    lines = INLINED.read_text().splitlines()
    line = next(n for n, text in enumerate(lines, 1) if "the counted line" in text)
    assert hits(tmp_path, program, f"programs/inlined.c:{line}") == expected


@pytest.mark.parametrize("level", ["-O1", "-O3"])
def test_calls_that_gcc_reshaped_are_all_hit(tmp_path: Path, level: str) -> None:
    program = build("x86_64", PROGRAMS / "reshaped.c", level)
    lines = (PROGRAMS / "reshaped.c").read_text().splitlines()
    for name in "merged", "unrolled":
        line = next(n for n, text in enumerate(lines, 1) if f"the {name} line" in text)
        assert len(hits(tmp_path, program, name)) == 6, name
        assert len(hits(tmp_path, program, f"reshaped.c:{line}")) == 6, name


def test_cxx_names_as_a_user_types_them(tmp_path: Path) -> None:
    program = build("x86_64", PROGRAMS / "names.cc")
    calls = {"a::same": 2, "b::same": 1, "Hidden::method": 1, "generic": 2, "generic<int>": 1,
             "tagged": 1}
    assert {name: len(hits(tmp_path, program, name)) for name in calls} == calls


@pytest.mark.parametrize("by_path", [False, True])
def test_a_running_program_that_has_been_replaced(tmp_path: Path, by_path: bool) -> None:
    (tmp_path / "server.c").write_text("""
        #include <unistd.h>
        __attribute__((noinline)) void serve(void) { usleep(10000); }
        int main(void) { for (close(1);;) serve(); }
    """)
    program = Path(shutil.copy(build("x86_64", tmp_path / "server.c"), tmp_path))
    with subprocess.Popen([program], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and not server.stdout.read()
            os.replace(shutil.copy(program, tmp_path / "new"), program)
            event = f"probe:{program if by_path else program.name}:serve"
            run(X86_RECORD, "-e", event, "-p", server.pid, "-o", tmp_path / "data", "sleep", "0.3")
        finally:
            server.kill()
    assert {stack.functions[0] for stack in stacks(tmp_path / "data")} == {"serve"}


def test_a_function_that_gcc_split_is_hit_once_a_call(tmp_path: Path) -> None:
    program = build("x86_64", PROGRAMS / "split.c")
    assert "split.part.0" in run("nm", program).stdout
    assert len(hits(tmp_path, program, "split")) == 6


def test_returns_of_a_file_with_spaces_in_its_name(tmp_path: Path) -> None:
    program = Path(shutil.copy(example(), tmp_path / "a (b) #c"))
    assert hits(tmp_path, program, "outer%return") == ["main", "main"]


def defined_by(recorder: int) -> bool:
    script = "mount -t tracefs none /mnt && cat /mnt/uprobe_events"
    return f"hwtrace/probe_{recorder}_" in run("unshare", "--mount", "sh", "-c", script).stdout


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_behind(tmp_path: Path, ending: int) -> None:
    command: list[str | Path] = [
        X86_RECORD, "-e", f"probe:{example()}:main", "sh", "-c", "echo ready; exec sleep 60"
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, cwd=tmp_path, start_new_session=True
    ) as recorder:
        assert recorder.stdout and recorder.stdout.readline() == b"ready\n"
        assert defined_by(recorder.pid)
        os.killpg(recorder.pid, ending)
    deadline = time.monotonic() + (20 if ending == signal.SIGKILL else 0)
    while defined_by(recorder.pid):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_running_process_and_stock_perf(tmp_path: Path) -> None:
    data = tmp_path / "perf.data"
    script = "while sleep 0.02; do :; done"
    with subprocess.Popen(["sh", "-c", script]) as shell:
        try:
            event = "probe:libc.so.6:execve"
            run(X86_RECORD, "-e", event, "-p", shell.pid, "-o", data, "sleep", "0.5")
        finally:
            shell.kill()
    found = [stack.functions[0] for stack in stacks(data)]
    assert found and set(found) == {"execve"}
    assert len(run("perf", "script", "-F", "ip", "-i", data).stdout.split()) == len(found)
