"""Installed copies, used from outside the checkout."""

import os
import re
from pathlib import Path

import pytest

from tests.support.emulated import build
from tests.support.programs import BUILD, DECODE, ROOT, run

pytestmark = pytest.mark.once


def check_installed(prefix: Path, work: Path) -> None:
    """Record and decode with it, and build the example against its library."""
    for arch, recorder in ("arm64", "cs-record"), ("x86_64", "x86-record"):
        program = build(arch, ROOT / "tools/demo/example.c")
        run(prefix / "bin" / recorder, "--emulate", program, cwd=work)
        assert "is_prime" in run(prefix / "bin/decode", "--engine=verify", cwd=work).stdout
        assert "ret" in run(prefix / "bin/decode", "flow", "--function=main", cwd=work).stdout

    (description,) = prefix.rglob("hwtrace.pc")
    libraries = description.parents[1]
    flags = run(
        "pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs", description
    )
    example = prefix / "share/doc/hwtrace/examples/example.c"
    run("gcc", "-std=c11", "-Wall", "-Werror", example, *flags.stdout.split(), cwd=work)
    shown = run("./a.out", cwd=work, env={"LD_LIBRARY_PATH": str(libraries)}).stdout
    counted = re.search(r'"instructions": (\d+)', run(DECODE, "--json", cwd=work).stdout)
    assert counted and shown.startswith(f"{counted[1]} instructions, 0 samples, 0 gaps (emulated)")

    for name in "cs-record", "x86-record", "decode", "decode-flow":
        assert list(prefix.glob(f"share/man/man1/{name}.1*"))


def test_meson_install(tmp_path: Path) -> None:
    run("meson", "install", "--no-rebuild", "-C", BUILD, "--destdir", tmp_path / "root")
    (program,) = tmp_path.rglob("bin/decode")
    check_installed(program.parents[1], tmp_path)
    assert "\\-\\-last" in (program.parents[1] / "share/man/man1/decode-flow.1").read_text()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")
def test_a_package_from_a_fresh_clone(tmp_path: Path) -> None:
    run("git", "clone", "-q", f"file://{ROOT}", tmp_path / "clone")
    environment = os.environ | {"DEB_CFLAGS_APPEND": "-g0"}
    built = run(tmp_path / "clone/tools/package/build", tmp_path, timeout=1500, env=environment)
    package = built.stdout.strip()
    run("rm", "-rf", tmp_path / "clone")
    run("dpkg-deb", "-x", package, tmp_path / "root")
    check_installed(tmp_path / "root/usr", tmp_path)
    needs = run("dpkg-deb", "-f", package, "Depends").stdout
    assert all(name in needs for name in ("libopencsd", "libcapstone", "libdw", "libelf"))


def test_the_library_exports_its_header_and_nothing_else() -> None:
    declared = re.findall(
        r"^(?!typedef)\w.*\b(ht_\w+)\(", (ROOT / "include/hwtrace/hwtrace.h").read_text(), re.M
    )
    table = run("nm", "-D", "--defined-only", BUILD / "tools/library/libhwtrace.so").stdout
    assert sorted(re.findall(r" T (\w+)", table)) == sorted(declared)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("decode s", "summary script"),
        ("decode flow --la", "--last"),
        ("cs-record --emu", "--emulate"),
    ],
)
def test_completion(line: str, offered: str) -> None:
    script = f"""
        . {ROOT}/tools/package/completion.bash
        COMP_WORDS=({line}) COMP_CWORD={line.count(" ")}
        _hwtrace {BUILD}/{line.split()[0]}
        echo "${{COMPREPLY[@]}}"
    """
    assert run("bash", "-c", script).stdout == f"{offered}\n"


def test_the_demo_says_how_it_recorded() -> None:
    shown = run(ROOT / "tools/demo/run").stdout
    assert "== Recording with" in shown and "is_prime" in shown
