"""perf's plug-ins, unchanged. Under LeakSanitizer these also show that nothing leaks."""

import subprocess
from pathlib import Path

import pytest

from tests.support.emulated import build, record
from tests.support.perfdata import Event, PerfData, Record, words
from tests.support.programs import DECODE, run

SOURCE = (
    "int bar(void) { return 2; }\nint foo(void) { return bar(); }\nint main() { return foo(); }\n"
)
BASE = 0x400000


class Branches:
    """One sampled branch from foo to bar, with the values that perf's own test plug-in expects."""

    def __init__(self, folder: Path) -> None:
        (folder / "program.c").write_text(SOURCE)
        program = folder / "program"
        run("gcc", "-g", "-pie", "-fPIE", folder / "program.c", "-o", program)
        lines = run("nm", "--defined-only", program).stdout.splitlines()
        symbols = {name: BASE + int(value, 16) for value, _, name in map(str.split, lines)}
        self.foo, self.bar = symbols["foo"], symbols["bar"]

        # IP, TID, TIME, ADDR, ID, CPU, PERIOD and STREAM_ID
        self.data = PerfData([Event("branches:", type=0, config=4, sample_type=0x3CF, flags=0)])
        self.data.comm(12345, "test-prog", tid=12346)
        self.data.mmap(12345, BASE, 0x10000, program)
        self.add(self.foo)

    def add(self, ip: int) -> None:
        body = words(ip, 12346 << 32 | 12345, 1234567890, self.bar, 99, 101, 31, 543212345)
        self.data.add(Record.SAMPLE, body, misc=2)

    def script(
        self, folder: Path, piped: bool, *options: str | Path, status: int = 0
    ) -> subprocess.CompletedProcess[str]:
        path = folder / "perf.data"
        path.write_bytes(self.data.pipe() if piped else self.data.file())
        with path.open("rb") as source:
            name = "-" if piped else str(path)
            return run(DECODE, "script", name, *options, stdin=source, status=status, cwd=folder)


def build_plugin(folder: Path, *flags: str) -> str:
    source = Path(__file__).with_name("plugin.c")
    run("gcc", "-shared", "-fPIC", *flags, source, "-o", folder / "plugin.so")
    return "--dlfilter=plugin.so"


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("early", [0, 1, 2])
def test_perfs_own_test_plugin_passes(tmp_path: Path, piped: bool, early: int) -> None:
    branches = Branches(tmp_path)

    def attempt(ip: int, status: int) -> str:
        arguments = [f"--dlarg={x}" for x in ("first", 1, ip, branches.bar, early, "last")]
        plugin = "--dlfilter=dlfilter-test-api-v0.so"
        return branches.script(tmp_path, piped, plugin, *arguments, status=status).stderr

    assert "stop API" in attempt(branches.foo, 0)
    assert "failed with -1" in attempt(branches.foo + 1, 1)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("interface", ["-DOLDER", "-DNEWER"])
def test_every_service(tmp_path: Path, piped: bool, interface: str) -> None:
    done = Branches(tmp_path).script(
        tmp_path, piped, build_plugin(tmp_path, interface), "--dlarg=x"
    )
    assert done.stdout.splitlines() == [
        "start x -",
        "ip=foo,test-prog to=bar source=program.c:2 type=0 code=same"
        " address=0,bar+1 address=-1,+0 intact",
        "stop after 1",
    ]


def test_the_early_look_comes_before_the_selection(tmp_path: Path) -> None:
    done = Branches(tmp_path).script(tmp_path, False, build_plugin(tmp_path), "--cpu=0")
    assert done.stdout.splitlines() == ["start  -", "stop after 1"]


def test_a_plugins_failure_ends_the_script(tmp_path: Path) -> None:
    branches = Branches(tmp_path)
    branches.add(16)
    branches.add(branches.foo)
    done = branches.script(tmp_path, False, build_plugin(tmp_path), status=1)
    assert "plugin.so failed with -5" in done.stderr
    assert done.stdout.endswith("stop after 2\n")


def test_plugins_are_listed_with_their_descriptions(tmp_path: Path) -> None:
    build_plugin(tmp_path)
    listed = run(DECODE, "script", "--list-dlfilters", cwd=tmp_path).stdout
    assert "Prints every answer" in listed and "dlfilter-show-cycles.so" in listed


def test_cycle_counts_equal_perfs() -> None:
    data = record("x86_64", build("x86_64", "calls.c"), terms="cyc").data
    options = [
        "-i",
        str(data),
        "--itrace=b",
        "-F",
        "ip,addr",
        "--dlfilter",
        "dlfilter-show-cycles.so",
    ]
    ours = run(DECODE, "script", *options).stdout.splitlines()
    assert int(ours[-1].split()[0]) > 0
    for our, their in zip(ours, run("perf", "script", *options).stdout.splitlines(), strict=True):
        assert our == their
