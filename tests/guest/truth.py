"""What really ran in a guest, what reached the rings, and what stock perf makes of a recording."""

import struct
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from tests.guest.guest import Guest
from tests.support.programs import Word, run

TURNS_A_CALL = 1000
# Where the instructions of LOOP_BODY in model/loop.h lie.
ARM64_OFFSETS = 0, 4, 8, 12, 16, 20
AMD64_OFFSETS = 0, 3, 5, 6, 9, 11

Paths = dict[int, list[int]]  # each thread's instruction addresses, in order


@dataclass(frozen=True)
class Loop:
    name: str
    turns: int
    thread: int
    instructions: tuple[int, ...]

    def path(self) -> list[int]:
        shift, test, nop, count, branch, leave = self.instructions
        path: list[int] = []
        state = self.turns
        for turn in range(1, self.turns + 1):
            state ^= state << 13 & 0xFFFFFFFF
            state ^= state >> 17
            state ^= state << 5 & 0xFFFFFFFF
            path += (shift, test, count, branch) if state & 1 else (shift, test, nop, count, branch)
            if turn % TURNS_A_CALL == 0 or turn == self.turns:
                path.append(leave)
        return path


def loops(guest: Guest) -> list[Loop]:
    """Those that the workload has run in this test."""
    offsets = ARM64_OFFSETS if guest.kernel.is_arm else AMD64_OFFSETS
    lines = guest.run("cat truth").stdout.replace("=", " ").splitlines()
    return [
        Loop(name, int(turns), int(thread), tuple(int(address, 16) + at for at in offsets))
        for name, turns, thread, address in map(str.split, lines)
    ]


def true_paths(guest: Guest, *names: str) -> Paths:
    """With names, only those loops count."""
    paths: Paths = defaultdict(list)
    for loop in loops(guest):
        if not names or loop.name in names:
            paths[loop.thread] += loop.path()
    assert paths
    return dict(paths)


def delivered(guest: Guest) -> dict[int, bytes]:
    """All that the model put into each CPU's AUX ring in this test; -1 is a thread's ring."""
    guest.run("cat /dev/trace-model >delivered")
    log = guest.get("delivered").read_bytes()
    rings: dict[int, bytearray] = defaultdict(bytearray)
    at = 0
    while at < len(log):
        cpu, size = struct.unpack_from("<iI", log, at)
        rings[cpu] += log[at + 8:at + 8 + size]
        at += 8 + size
    return {cpu: bytes(data) for cpu, data in rings.items()}


def perf_paths(guest: Guest, recording: Path, piped: bool = False) -> Paths:
    """perf 6.1 reads a recording in pipe mode only from a real pipe."""
    command: list[Word] = ["perf", "script", "--itrace=i1i", "-F", "tid,ip", "--symfs", guest.root]
    if piped:
        done = run("sh", "-c", 'cat "$0" | "$@"', recording, *command, "-i", "-")
    else:
        done = run(*command, "-i", recording)
    paths: Paths = defaultdict(list)
    for thread, address in map(str.split, done.stdout.splitlines()):
        paths[int(thread)].append(int(address, 16))
    return dict(paths)
