"""With --filter, decoders find just the part of the true path that lies in the ranges."""

import re
from pathlib import Path

import pytest

from tests.support.emulated import ARCHITECTURES, build, perf_paths, record
from tests.support.programs import addresses, run

SOURCE = """
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #define APART __attribute__((noipa))
    volatile int sink;
    APART int ignored(int x) { return sink += x; }
    APART int compare(const void *a, const void *b) { return *(int *)a % 7 - *(int *)b % 7; }
    APART int chosen(int x) {
        for (int i = 0; i < x % 5; i++) sink += ignored(i);
        return x & 1 ? ignored(x) : compare(&x, (int *)&sink);
    }
    int main(void) {
        int all[400], child = fork();
        for (int i = 0; i < 400; i++) all[i] = chosen(i);
        qsort(all, 400, sizeof(int), compare);
        return child && wait(NULL) != child;
    }
"""


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("per_thread", [True, False])
def test_only_the_ranges_are_traced(arch: str, per_thread: bool, tmp_path: Path) -> None:
    (tmp_path / "filtered.c").write_text(SOURCE)
    program = build(arch, tmp_path / "filtered.c", "-no-pie")
    symbols = re.findall(r"(\w+) (\w+) T (?:chosen|compare)", run("llvm-nm", "-S", program).stdout)
    wanted = {int(start, 16) + i for start, size in symbols for i in range(int(size, 16))}
    options = "--filter", "filter chosen, filter compare"
    terms = "retstack" if arch == "arm64" else "cyc"
    recording = record(arch, program, terms=terms, per_thread=per_thread, options=options, tick=997)
    paths = {
        tid: [address for address in path if address in wanted]
        for tid, path in recording.paths.items()
        if not per_thread or tid == recording.pid
    }
    assert len(paths) == 2 - per_thread and all(len(path) > 10000 for path in paths.values())
    assert perf_paths(recording.data) == paths
    for tid, path in paths.items():
        assert addresses("--engine", "verify", "--tid", tid, recording.data) == path
