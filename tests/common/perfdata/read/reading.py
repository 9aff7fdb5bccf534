"""What inspect.c prints, as values."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tests.support.programs import BUILD, Word, run

INSPECT = BUILD / "tests" / "common_perfdata_read_inspect"


class Sampled(NamedTuple):
    time: int
    pid: int
    tid: int
    cpu: int
    ip: int
    address: int
    period: int
    weight: int
    data_source: int
    event: str
    comm: str
    image: str
    counts: str
    branches: str
    registers: str
    stack: str


class Chunk(NamedTuple):
    ring: int
    tid: int
    flags: int
    continues: int
    cut_short: int
    start_time: int
    end_time: int
    data: bytes


class Totals(NamedTuple):
    samples: int = 0
    trace_bytes: int = 0
    lost_samples: int = 0
    lost_records: int = 0
    cut_short: int = 0
    damaged: int = 0


@dataclass
class Reading:
    samples: list[Sampled] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)
    answers: list[list[str]] = field(default_factory=list)
    totals: Totals = Totals()
    warnings: str = ""
    error: str = ""


def parse(output: str) -> list[Reading]:
    readings: list[Reading] = []
    for line in output.split("\n"):
        kind, *rest = line.split("\t")
        if kind == "file":
            readings.append(Reading())
        elif kind == "sample":
            readings[-1].samples.append(Sampled._make([*map(int, rest[:9]), *rest[9:]]))
        elif kind == "chunk":
            readings[-1].chunks.append(Chunk._make([*map(int, rest[:7]), bytes.fromhex(rest[7])]))
        elif kind == "answer":
            readings[-1].answers.append(rest)
        elif kind == "end":
            readings[-1].totals = Totals(*map(int, rest))
        elif kind == "warning":
            readings[-1].warnings += rest[0] + "\n"
        elif kind == "error":
            readings[-1].error = rest[0]
    return readings


def read_all(*arguments: Word, **options: Any) -> list[Reading]:
    return parse(run(INSPECT, *arguments, timeout=120, **options).stdout)


def read(*arguments: Word, **options: Any) -> Reading:
    return read_all(*arguments, **options)[0]


def read_bytes(folder: Path, content: bytes, *arguments: Word) -> Reading:
    (folder / "perf.data").write_bytes(content)
    return read(*arguments, folder / "perf.data")


def read_piped(path: Path, *arguments: Word) -> Reading:
    return parse(run("sh", "-c", 'cat "$0" | "$@" -', path, INSPECT, *arguments).stdout)[0]
