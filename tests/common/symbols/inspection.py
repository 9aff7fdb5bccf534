"""What the library makes of a file, through inspect.c, and what binutils and LLVM make of it."""

import re
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from tests.support.emulated import build
from tests.support.perfdata import PerfData
from tests.support.programs import BUILD, DECODE, Word, run

INSPECT = BUILD / "tests/common/symbols/inspect"
PROGRAMS = Path(__file__).parent / "programs"
INLINED = PROGRAMS / "inlined.c"
COLLECTED = ("-ffunction-sections", "-Wl,--gc-sections")


def example(*flags: str, arch: str = "x86_64", clang: bool = False) -> Path:
    return build(arch, INLINED, *flags, clang=clang)


class Listing(NamedTuple):
    build_id: str
    functions: dict[str, int]
    warnings: list[str]


def listing(path: Path, *symfs: Path, **options: Any) -> Listing:
    done = run(INSPECT, "symbols", path, *symfs, **options)
    first, *rows = (line.split("\t") for line in done.stdout.splitlines())
    return Listing(first[1], {row[2]: int(row[0]) for row in rows}, done.stderr.splitlines())


def ask(what: str, path: Path, addresses: Sequence[int], *symfs: Path) -> list[str]:
    text = "".join(f"{address}\n" for address in addresses)
    return run(INSPECT, what, path, *symfs, input=text).stdout.splitlines()


class Stack(NamedTuple):
    pid: int
    tid: int
    reason: str
    functions: list[str]


def stacks(recording: Path, *symfs: Path) -> list[Stack]:
    text = run(INSPECT, "stacks", recording, *symfs).stdout
    rows = (line.split("\t") for line in text.splitlines())
    return [Stack(int(row[0]), int(row[1]), row[2], row[3:]) for row in rows]


def in_order(wanted: Sequence[str], functions: Sequence[str]) -> bool:
    return [name for name in functions if name in wanted] == list(wanted)


def nm(path: Path) -> dict[str, int]:
    rows = (line.split() for line in run("llvm-nm", "--defined-only", path).stdout.splitlines())
    return {name: int(address, 16) for address, _, name in rows}


def build_id(path: Path) -> bytes:
    (text,) = re.findall(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)
    return bytes.fromhex(text)


def names(data: PerfData, folder: Path, *options: Word, **how: Any) -> tuple[list[str], str]:
    """The function of each sample as `decode script` prints it, and the warnings."""
    data.write(folder / "perf.data")
    done = run(DECODE, "script", "-F", "ip,sym", folder / "perf.data", *options, **how)
    return [line.split(maxsplit=1)[-1] for line in done.stdout.splitlines()], done.stderr
