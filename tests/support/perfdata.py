"""Builds synthetic perf.data files and streams, which stock perf reads too.

    data = PerfData()
    data.comm(100, "demo", time=1, exec=True)
    data.mmap(100, 0x400000, 0x1000, "/bin/demo", time=2)
    data.sample(0x400010, pid=100, time=3)
    data.write(tmp_path / "perf.data")

Every method that adds a record takes the fields of `Where` as keywords.
"""

import struct
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from pathlib import Path
from typing import Any, Sequence

MASK = 2**64 - 1
KERNEL, USER = 1, 2
TRUNCATED, OVERWRITE = 1, 2
INTEL_PT, CS_ETM = 1, 3


class Record(IntEnum):
    MMAP = 1
    LOST = 2
    COMM = 3
    EXIT = 4
    FORK = 7
    SAMPLE = 9
    MMAP2 = 10
    AUX = 11
    ITRACE_START = 12
    LOST_SAMPLES = 13
    SWITCH = 14
    SWITCH_CPU_WIDE = 15
    KSYMBOL = 17
    TEXT_POKE = 20
    HW_ID = 21
    ATTR = 64
    FINISHED_ROUND = 68
    ID_INDEX = 69
    AUXTRACE_INFO = 70
    AUXTRACE = 71
    TIME_CONV = 79
    FEATURE = 80
    COMPRESSED = 81
    COMPRESSED2 = 83


class Sample(IntFlag):
    IP = 1 << 0
    TID = 1 << 1
    TIME = 1 << 2
    ADDR = 1 << 3
    READ = 1 << 4
    CALLCHAIN = 1 << 5
    ID = 1 << 6
    CPU = 1 << 7
    PERIOD = 1 << 8
    RAW = 1 << 10
    BRANCH_STACK = 1 << 11
    REGS_USER = 1 << 12
    STACK_USER = 1 << 13
    WEIGHT = 1 << 14
    DATA_SRC = 1 << 15
    IDENTIFIER = 1 << 16
    AUX = 1 << 20
    WEIGHT_STRUCT = 1 << 24


UNTIMED = Sample.IDENTIFIER | Sample.IP | Sample.TID
USUAL = UNTIMED | Sample.TIME | Sample.CPU | Sample.PERIOD
SAMPLE_ID_ALL, CONTEXT_SWITCH, USE_CLOCKID = 1 << 18, 1 << 26, 1 << 25


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *(value & MASK for value in values))


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def text(value: str) -> bytes:
    return padded(value.encode(errors="surrogateescape") + b"\0")


def counted_text(value: str) -> bytes:
    """A string as feature sections hold it."""
    return struct.pack("<I", len(text(value))) + text(value)


def record(kind: int, body: bytes = b"", misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def zstd_frame(data: bytes) -> bytes:
    """A valid frame of stored blocks."""
    blocks = [data[at:][:0x10000] for at in range(0, len(data), 0x10000)] or [b""]
    frame = b"\x28\xb5\x2f\xfd\x80\x38" + struct.pack("<I", len(data))
    for number, block in enumerate(blocks, 1):
        frame += (len(block) << 3 | (number == len(blocks))).to_bytes(3, "little") + block
    return frame


@dataclass
class Event:
    name: str = "cpu-clock"
    type: int = 1
    config: int = 0
    sample_type: int = USUAL
    flags: int = SAMPLE_ID_ALL
    period: int = 1
    size: int = 128

    def attr(self) -> bytes:
        start = struct.pack("<II", self.type, self.size)
        rest = words(self.config, self.period, self.sample_type, 0, self.flags)
        return (start + rest).ljust(self.size, b"\0")


@dataclass
class Where:
    """The sample ID. Event number N has the ID N + 1."""

    pid: int = 1
    tid: int | None = None
    time: int = 0
    cpu: int = 0
    event: int = 0

    def thread(self) -> bytes:
        return struct.pack("<ii", self.pid, self.pid if self.tid is None else self.tid)


@dataclass
class PerfData:
    events: list[Event] = field(default_factory=lambda: [Event()])
    arch: str = "x86_64"
    records: list[bytes] = field(default_factory=list)
    features: dict[int, bytes] = field(default_factory=dict)

    def _present(self, at: Where, *parts: tuple[int, bytes]) -> bytes:
        return b"".join(data for bit, data in parts if self.events[at.event].sample_type & bit)

    def add(self, kind: int, body: bytes = b"", misc: int = 0, **where: Any) -> None:
        """Any record; one of the kernel's gets its sample ID."""
        at = Where(**where)
        if kind < Record.ATTR and self.events[at.event].flags & SAMPLE_ID_ALL:
            body += self._present(
                at,
                (Sample.TID, at.thread()),
                (Sample.TIME, words(at.time)),
                (Sample.ID, words(at.event + 1)),
                (Sample.CPU, words(at.cpu)),
                (Sample.IDENTIFIER, words(at.event + 1)),
            )
        self.records.append(record(kind, body, misc))

    def sample(
        self,
        ip: int,
        *,
        period: int = 1,
        address: int = 0,
        callchain: Sequence[int] = (),
        raw: bytes = b"",
        branches: Sequence[tuple[int, int, int]] = (),
        weight: int = 0,
        data_source: int = 0,
        aux: bytes = b"",
        **where: Any,
    ) -> None:
        """Only the fields in the event's sample_type are written."""
        at = Where(**where)
        raw += bytes((4 - len(raw)) % 8)
        body = self._present(
            at,
            (Sample.IDENTIFIER, words(at.event + 1)),
            (Sample.IP, words(ip)),
            (Sample.TID, at.thread()),
            (Sample.TIME, words(at.time)),
            (Sample.ADDR, words(address)),
            (Sample.ID, words(at.event + 1)),
            (Sample.CPU, words(at.cpu)),
            (Sample.PERIOD, words(period)),
            (Sample.CALLCHAIN, words(len(callchain), *callchain)),
            (Sample.RAW, struct.pack("<I", len(raw)) + raw),
            (Sample.BRANCH_STACK, words(len(branches), *(x for one in branches for x in one))),
            (Sample.WEIGHT | Sample.WEIGHT_STRUCT, words(weight)),
            (Sample.DATA_SRC, words(data_source)),
            (Sample.AUX, words(len(padded(aux))) + padded(aux)),
        )
        self.records.append(record(Record.SAMPLE, body, KERNEL if ip >> 63 else USER))

    def comm(self, pid: int, name: str, *, exec: bool = False, **where: Any) -> None:
        body = Where(pid, **where).thread() + text(name)
        self.add(Record.COMM, body, exec << 13, pid=pid, **where)

    def fork(self, pid: int, parent: int, **where: Any) -> None:
        """A new process, or with `tid` and the same `parent`, a new thread."""
        self._task(Record.FORK, parent, pid=pid, **where)

    def exit(self, pid: int, **where: Any) -> None:
        self._task(Record.EXIT, pid, pid=pid, **where)

    def _task(self, kind: int, parent: int, **where: Any) -> None:
        at = Where(**where)
        tid = at.pid if at.tid is None else at.tid
        self.add(kind, struct.pack("<iiiiQ", at.pid, parent, tid, parent, at.time), **where)

    def mmap(
        self,
        pid: int,
        start: int,
        size: int,
        path: str | Path,
        *,
        offset: int = 0,
        build_id: bytes = b"",
        executable: bool = True,
        **where: Any,
    ) -> None:
        """Process -1 is the kernel."""
        body = Where(pid, **where).thread() + words(start, size, offset)
        body += struct.pack("<I20sII", len(build_id), build_id, 5 if executable else 3, 2)
        misc = (KERNEL if pid == -1 else USER) | (not executable) << 13 | bool(build_id) << 14
        self.add(Record.MMAP2, body + text(str(path)), misc, pid=pid, **where)

    def switch(
        self, pid: int, *, out: bool = False, other: int | None = None, **where: Any
    ) -> None:
        """With `other`, the next or previous process, it is CPU-wide."""
        kind = Record.SWITCH if other is None else Record.SWITCH_CPU_WIDE
        self.add(kind, b"" if other is None else Where(other).thread(), out << 13, pid=pid, **where)

    def itrace_start(self, pid: int, **where: Any) -> None:
        self.add(Record.ITRACE_START, Where(pid, **where).thread(), pid=pid, **where)

    def ksymbol(self, address: int, size: int, name: str, **where: Any) -> None:
        self.add(Record.KSYMBOL, struct.pack("<QIHH", address, size, 1, 0) + text(name), **where)

    def poke(self, address: int, before: bytes, after: bytes, **where: Any) -> None:
        body = struct.pack("<QHH", address, len(before), len(after)) + before + after
        self.add(Record.TEXT_POKE, padded(body), KERNEL, **where)

    def aux(self, offset: int, size: int, flags: int = 0, **where: Any) -> None:
        self.add(Record.AUX, words(offset, size, flags), **where)

    def auxtrace_info(self, kind: int, values: Sequence[int]) -> None:
        self.add(Record.AUXTRACE_INFO, words(kind, *values))

    def auxtrace(
        self, trace: bytes, *, offset: int = 0, cpu: int = -1, tid: int = -1, reference: int = 0
    ) -> None:
        body = words(len(padded(trace)), offset, reference)
        body += struct.pack("<IiiI", max(cpu, 0), tid, cpu, 0)
        self.records.append(record(Record.AUXTRACE, body) + padded(trace))

    def time_conv(self, shift: int, mult: int, zero: int, cycles: int = 0, mask: int = 0) -> None:
        self.add(Record.TIME_CONV, words(shift, mult, zero, cycles, mask, 1 | bool(mask) << 8))

    def round(self) -> None:
        self.add(Record.FINISHED_ROUND)

    def build_id(self, path: str | Path, build_id: bytes) -> None:
        entry = struct.pack("<i20sI", -1, build_id, len(build_id)) + text(str(path))
        self.features[2] = self.features.get(2, b"") + record(0, entry, USER | 1 << 15)

    def addition(self, kind: int, body: bytes) -> None:
        """One of hwtrace's own; common/perfdata/additions.h has the kinds."""
        start = b"HTAD" + struct.pack("<III", 1, kind, len(padded(body)))
        self.add(Record.FINISHED_ROUND, start + padded(body))

    def embed(self, path: str | Path, content: bytes, build_id: bytes = b"") -> None:
        packed = zstd_frame(content)
        head = words(len(content), len(packed), 0) + bytes([len(build_id)]) + build_id
        head += f"{path}\0\0".encode()
        section = self.features.get(232, b"HTCE" + struct.pack("<I", 1))
        self.features[232] = section + struct.pack("<I", len(head)) + head + packed

    def compress(self, kind: int = Record.COMPRESSED, piece: int = 1000) -> None:
        """Packs all records so far into one zstd stream, cut without regard to them."""
        frame = zstd_frame(b"".join(self.records))
        parts = [frame[at:][:piece] for at in range(0, len(frame), piece)]
        self.records = [
            record(kind, part if kind == Record.COMPRESSED else words(len(part)) + padded(part))
            for part in parts
        ]
        self.features[27] = struct.pack("<5I", 0, 1, 1, 1, 1 << 20)

    def _features(self) -> list[tuple[int, bytes]]:
        names = struct.pack("<II", len(self.events), self.events[0].size)
        for number, event in enumerate(self.events, 1):
            names += event.attr() + struct.pack("<I", 1) + counted_text(event.name) + words(number)
        return sorted({6: counted_text(self.arch), 12: names, **self.features}.items())

    def file(self, closed: bool = True) -> bytes:
        """One that is not closed is as a killed recorder leaves it."""
        count = len(self.events)
        attrs = b"".join(
            event.attr() + words(104 + 8 * number, 8) for number, event in enumerate(self.events)
        )
        start = 104 + 8 * count + len(attrs)
        data = b"".join(self.records)
        features = self._features()
        header = b"PERFILE2" + words(104, len(attrs) // count, 104 + 8 * count, len(attrs))
        header += words(start, len(data) if closed else 0, 0, 0)
        header += sum(1 << bit for bit, _ in features).to_bytes(32, "little")
        table, sections = b"", b""
        for _, section in features if closed else []:
            table += words(start + len(data) + 16 * len(features) + len(sections), len(section))
            sections += section
        return header + words(*range(1, count + 1)) + attrs + data + table + sections

    def pipe(self) -> bytes:
        parts = [b"PERFILE2" + words(16)]
        for number, event in enumerate(self.events, 1):
            parts.append(record(Record.ATTR, event.attr() + words(number)))
        for bit, section in self._features():
            parts.append(record(Record.FEATURE, words(bit) + padded(section)))
        return b"".join(parts + self.records)

    def write(self, path: Path) -> Path:
        path.write_bytes(self.file())
        return path
