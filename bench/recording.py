"""The rows that set the recorder beside `perf record`."""

import platform
import shlex
from collections.abc import Callable, Iterator

from bench import inputs
from bench.decoding import Settings
from bench.process import MEASURE, Cost, once
from bench.results import Result, at_most, same, size
from tests.guest.guest import Guest
from tests.guest.kernel import AMD64
from tests.guest.machine import Machine
from tests.support.programs import CS_RECORD, X86_RECORD, summary

RUNS = 2
# perf is spared its copy of the code, as we are with --no-embed, and its watch on BPF programs.
PERF = ["perf", "record", "--no-buildid-cache", "--no-bpf-event"]

# Records with that command; gives the cost of it all, that of the workload, and the work done.
Recorder = Callable[[list[str]], tuple[Cost, Cost, int]]


def compare(
    work: str, record: Recorder, program: str, key: str, tolerance: float
) -> Iterator[Result]:
    figures = []
    for command in [program, "--no-embed"], PERF:
        runs = [record(command) for _ in range(RUNS)]
        cpu = min(whole.cpu - workload.cpu for whole, workload, _ in runs)
        peak = min(whole.peak for whole, _, _ in runs)
        figures.append((cpu, peak, runs[-1][2]))
    (our_cpu, our_peak, our_count), (cpu, peak, count) = figures
    same(key, our_count, count, tolerance)
    yield at_most(f"the recorder's own CPU time, {work}", our_cpu, "`perf record`", cpu, 1)
    yield Result(
        "the same: peak memory", size(our_peak), f"`perf record`: {size(peak)}",
        f"{our_peak / peak:.2g}x the memory", "at most 1x", our_peak <= peak,
    )


def samples(settings: Settings) -> Iterator[Result]:
    is_arm = platform.machine() == "aarch64"
    workload = inputs.program("arm64" if is_arm else "x86_64", "mix.c")
    data, inner = settings.scratch / "perf.data", settings.scratch / "workload"

    def record(command: list[str]) -> tuple[Cost, Cost, int]:
        whole = once([
            *command, "-e", "cpu-clock:u", "-F", 10000, "-g", "-o", data,
            "--", MEASURE, inner, workload, settings.scaled(10000),
        ])
        return whole, Cost.parse(inner.read_text()), summary(data)["samples"]

    # The number of samples goes with the workload's speed, which varies.
    program = str(CS_RECORD if is_arm else X86_RECORD)
    work = "`cpu-clock` at 10 kHz with stacks"
    yield from compare(work, record, program, "samples", 0.25)


def trace(settings: Settings) -> Iterator[Result]:
    machine = Machine(AMD64)
    steps = f"first={settings.scaled(1_000_000)} sleep=20 " * 20

    def record(command: list[str]) -> tuple[Cost, Cost, int]:
        done = guest.run(
            f"./measure whole {shlex.join(command)} -e intel_pt//u -o perf.data"
            f" -- ./measure inner workload {steps} >/dev/null\ncat whole inner"
        )
        whole, inner = done.stdout.splitlines()
        found = summary("--symfs", guest.root, guest.get("perf.data"))
        return Cost.parse(whole), Cost.parse(inner), found["instructions"]

    try:
        guest = Guest(machine, settings.scratch)
        guest.put(MEASURE)
        work = "`intel_pt//u` from a model device in a QEMU guest"
        yield from compare(work, record, guest.recorder, "instructions", 0)
    finally:
        machine.stop()
