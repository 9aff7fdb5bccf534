"""Just enough of perf.data to feed the peers, and to make a recording larger."""

import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

MMAP2, AUX, AUXTRACE_INFO, AUXTRACE = 10, 11, 70, 71
PIPE_HEADER_SIZE, AUXTRACE_SIZE = 16, 48


def records(path: Path) -> Iterator[tuple[int, bytes]]:
    """The type and bytes of each record. An AUXTRACE comes with its trace."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        at, end = PIPE_HEADER_SIZE, len(data)
        if struct.unpack_from("<Q", data, 8)[0] != PIPE_HEADER_SIZE:
            at, size = struct.unpack_from("<QQ", data, 40)
            end = at + size
        while at < end:
            kind, _, size = struct.unpack_from("<IHH", data, at)
            if kind == AUXTRACE:
                size += struct.unpack_from("<Q", data, at + 8)[0]
            yield kind, data[at:at + size]
            at += size


@dataclass
class Contents:
    images: list[str]  # as FILE:OFFSET:SIZE@ADDRESS
    trace_bytes: int = 0
    trcconfigr: int = 0  # of the first CPU, if it is CoreSight
    first_time: int = 0  # of the AUX records, in nanoseconds
    last_time: int = 0


def survey(path: Path, trace: IO[bytes] | None = None) -> Contents:
    """Read one of our recordings, and copy its bare trace to `trace`."""
    found = Contents([])
    for kind, record in records(path):
        if kind == AUXTRACE:
            found.trace_bytes += len(record) - AUXTRACE_SIZE
            if trace:
                trace.write(record[AUXTRACE_SIZE:])
        elif kind == AUXTRACE_INFO:
            (found.trcconfigr,) = struct.unpack_from("<Q", record, 16 + 6 * 8)
        elif kind == AUX:  # it ends in TID, TIME, CPU and IDENTIFIER
            (found.last_time,) = struct.unpack_from("<Q", record, len(record) - 24)
            found.first_time = found.first_time or found.last_time
        elif kind == MMAP2:
            address, size, offset = struct.unpack_from("<QQQ", record, 16)
            name = record[72:record.index(0, 72)].decode()
            found.images.append(f"{name}:{offset}:{size}@{address}")
    return found


def enlarge(path: Path, times: int, out: IO[bytes]) -> None:
    """Write an untimed, per-thread, pipe-mode recording with each piece of trace so many times
    over. Every piece begins at a sync point, so the instructions multiply exactly."""
    with path.open("rb") as file:
        out.write(file.read(PIPE_HEADER_SIZE))
    head, trace = 0, b""
    for kind, record in records(path):
        if kind == AUXTRACE:
            trace = record
        elif kind == AUX:
            for _ in range(times):
                offset = struct.pack("<Q", head)
                out.write(trace[:16] + offset + trace[24:] + record[:8] + offset + record[16:])
                head += len(trace) - AUXTRACE_SIZE
        else:
            out.write(record)
