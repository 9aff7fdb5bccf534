"""What the tests of report, calls and export share."""

import functools
import json
import re
import tempfile
from pathlib import Path
from typing import Any

import pytest

from tests.support.emulated import ARCHITECTURES, Recording, build, record
from tests.support.programs import DECODE, Word, run

TIMED = {"arm64": "timestamp", "x86_64": "tsc"}
UNTIMED = {"arm64": "", "x86_64": "tsc=0"}

each_architecture = pytest.mark.parametrize("arch", ARCHITECTURES)
shares_recordings = pytest.mark.xdist_group("views")

HOSTILE_NAME = "<img src=x onerror=alert(1)></script><!--;a,b:c \"d\" 'e'\x1b[2J\nend"
PRINTABLE_NAME = HOSTILE_NAME.replace("\x1b", "\\x1b").replace("\n", "\\x0a")


def timed(arch: str, source: str = "calls.c", *arguments: Word) -> Recording:
    return record(arch, build(arch, source), *arguments, terms=TIMED[arch])


def untimed(arch: str) -> Recording:
    return record(arch, build(arch, "calls.c"), terms=UNTIMED[arch])


def threaded(arch: str) -> Recording:
    """Three workers that migrate between CPUs."""
    return record(arch, build(arch, "threads.c"), 3, 2, per_thread=False, tick=200)


@functools.cache
def hostile() -> Recording:
    """A recording of calls.c whose `leaf` is called HOSTILE_NAME."""
    original = build("x86_64", "calls.c")
    program = Path(tempfile.mkdtemp(dir=original.parent)) / "calls"
    run("llvm-objcopy", f"--redefine-sym=leaf={HOSTILE_NAME}", original, program)
    return record("x86_64", program)


def counters(recording: Recording) -> dict[str, int]:
    """What a workload printed of itself."""
    return {name: int(count) for name, count in re.findall(r"(\S+) (\d+)", recording.stdout)}


def report(*arguments: Word) -> Any:
    return json.loads(run(DECODE, "report", "--json", *arguments).stdout)


def rows(*arguments: Word) -> Any:
    """Those of a report's first table."""
    return report(*arguments)["tables"][0]["rows"]


def functions(*arguments: Word) -> dict[str, Any]:
    return {row["function"]: row for row in rows(*arguments)}


def export(format: str, *arguments: Word) -> str:
    return run(DECODE, "export", "--format", format, *arguments).stdout


def export_to(path: Path, format: str, *arguments: Word) -> Path:
    assert export(format, "-o", path, *arguments) == ""
    return path


def folded(*arguments: Word) -> dict[str, int]:
    lines = [line.rsplit(" ", 1) for line in export("folded", *arguments).splitlines()]
    stacks = {stack: int(weight) for stack, weight in lines}
    assert len(stacks) == len(lines)
    return stacks
