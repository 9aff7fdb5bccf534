"""What emulation cannot do is refused by name, before anything is written."""

import os
import platform
from pathlib import Path

import pytest

from tests.support.emulated import ARCHITECTURES, PMUS, RECORDERS, build, record
from tests.support.programs import Word, run


def refusal(arch: str, folder: Path, *arguments: Word, status: int, **environment: str) -> str:
    done = run(
        RECORDERS[arch], "--emulate", *arguments,
        status=status, cwd=folder, env=os.environ | environment | {"TMPDIR": str(folder)},
    )
    assert not list(folder.iterdir())
    return done.stderr


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize(
    "options, reason",
    [
        ("-a", "-a and -C"),
        ("-p 1", "-p and -t"),
        ("-D 5", "-D and --control"),
        ("--kcore", "--kcore"),
        ("--snapshot-on main", "--snapshot-on FUNCTION"),
        ("-e cpu-clock", "only traces"),
        ("-e PMU//u -e cpu-clock", "only traces"),
        ("-e PMU//k", "user mode only"),
    ],
)
def test_options(arch: str, options: str, reason: str, tmp_path: Path) -> None:
    words = options.replace("PMU", PMUS[arch]).split()
    assert reason in refusal(arch, tmp_path, *words, build(arch, "calls.c"), status=2)


@pytest.mark.parametrize("arch, action", [("arm64", "start"), ("x86_64", "tracestop")])
def test_a_filter_that_is_no_range(arch: str, action: str, tmp_path: Path) -> None:
    words = "-e", f"{PMUS[arch]}//u", "--filter", f"{action} main"
    assert "no start" in refusal(arch, tmp_path, *words, build(arch, "calls.c"), status=2)


def test_a_term_that_the_model_lacks(tmp_path: Path) -> None:
    program = build("x86_64", "calls.c")
    assert "ptw" in refusal("x86_64", tmp_path, "-e", "intel_pt/ptw/u", program, status=1)


@pytest.mark.parametrize("arch, other", [ARCHITECTURES, ARCHITECTURES[::-1]])
def test_a_program_of_the_other_architecture(arch: str, other: str, tmp_path: Path) -> None:
    said = refusal(arch, tmp_path, build(other, "calls.c"), status=1)
    assert f"is a program for {other.replace('_', '-')}" in said


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_no_qemu(arch: str, tmp_path: Path) -> None:
    assert "qemu-user" in refusal(arch, tmp_path, build(arch, "calls.c"), status=1, PATH="/absent")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the host must not be arm64")
def test_no_loader(tmp_path: Path) -> None:
    program = build("arm64", "calls.c")
    said = refusal("arm64", tmp_path, program, status=1, QEMU_LD_PREFIX=str(tmp_path))
    assert f"/lib/ld-linux-aarch64.so.1, which is not under {tmp_path}" in said


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the host must not be arm64")
def test_a_foreign_exec_runs_untraced_with_a_warning() -> None:
    recording = record("arm64", build("arm64", "children.c"), "/bin/echo", "hi", per_thread=False)
    assert "hi\n" in recording.stdout
    assert "executed /bin/echo, which qemu-aarch64 cannot run" in recording.stderr
