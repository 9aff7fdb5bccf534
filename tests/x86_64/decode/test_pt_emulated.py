"""Time and cycles in emulated recordings of a real program, against stock perf."""

import re
from pathlib import Path

import pytest

from tests.support.emulated import build, record
from tests.support.programs import DECODE, Word, addresses, run, summary

pytestmark = pytest.mark.xdist_group("pt-emulated")


@pytest.mark.once
@pytest.mark.parametrize("terms", ["mtc_period=0", "psb_period=0", "cyc"])
def test_each_branch_has_perfs_time(terms: str) -> None:
    recording = record("x86_64", build("x86_64", "calls.c"), terms=terms, per_thread=False)
    options: list[Word] = ["-i", recording.data, "--ns", "--itrace=b", "-F", "time,ip,addr"]
    expected = run("perf", "script", *options).stdout.splitlines()
    assert len(set(re.findall(r"\d+\.\d+", "".join(expected)))) > 10
    assert run(DECODE, "script", "--engine", "verify", *options).stdout.splitlines() == expected


def test_spans_of_time_add_up_to_the_whole() -> None:
    recording = record("x86_64", build("x86_64", "calls.c"), terms="cyc", per_thread=False)
    text = run(DECODE, "script", "--ns", "--itrace=b", "-F", "time", recording.data).stdout
    times = sorted({int(word.strip(":").replace(".", "")) for word in text.split()})
    edges = [times[0] - 1000, *times[:: len(times) // 4][1:4], times[-1] + 1000]
    spans = [
        ",".join(f"{time // 10**9}.{time % 10**9:09}" for time in (start, end - 1))
        for start, end in zip(edges, edges[1:])
    ]
    parts = [addresses("--time", span, recording.data) for span in spans]
    assert sum(parts, []) == recording.path
    counted = [summary("--time", span, recording.data)["instructions"] for span in spans]
    assert counted == [len(part) for part in parts]


def test_a_loop_that_makes_no_packets_is_warned_of(tmp_path: Path) -> None:
    source = tmp_path / "spin.c"
    source.write_text(
        "#include <signal.h>\n#include <unistd.h>\nvolatile long turns;\n"
        "static void leave(int signal) { _exit(0); }\n"
        "int main(void) { signal(SIGALRM, leave); ualarm(50000, 0); for (;;) turns++; }\n"
    )
    data = record("x86_64", build("x86_64", source)).data
    assert "does not report its turns" in run(DECODE, "report", data).stderr
