"""Stacks of samples, on both architectures."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from subprocess import check_output
from typing import Any

import pytest

from tests.common.symbols.inspection import (
    PROGRAMS, Stack, build_id, in_order, listing, nm, stacks,
)
from tests.support.emulated import build
from tests.support.perfdata import USER, USUAL, Event, PerfData, Sample, record, words
from tests.support.programs import run

CALLS = ["innermost", "roomy", "outermost", "main"]
CONTEXT_KERNEL, CONTEXT_USER = -128, -512
BRANCH_CALL_STACK = 1 << 11


@dataclass
class StackEvent(Event):
    branch_type: int = 0
    max_stack: int = 0

    def attr(self) -> bytes:
        attr = bytearray(super().attr())
        struct.pack_into("<QQ", attr, 72, self.branch_type, 2**33 - 1)
        struct.pack_into("<H", attr, 108, self.max_stack)
        return bytes(attr)


def sampler(arch: str, *flags: str) -> Path:
    return build(arch, PROGRAMS / "self_sample.c", "-static", *flags)


def mapped(arch: str, program: Path, sample_type: int, **event: Any) -> PerfData:
    data = PerfData([StackEvent(sample_type=USUAL | sample_type, **event)], arch=arch)
    data.mmap(1, 0x400000, 0x100000, program, build_id=build_id(program))
    return data


def only_stack(data: PerfData, folder: Path, *symfs: Path) -> Stack:
    data.write(folder / "perf.data")
    (stack,) = stacks(folder / "perf.data", *symfs)
    return stack


def dwarf_sample(arch: str, program: Path, copied: int = 1 << 15, **event: Any) -> PerfData:
    state = check_output(["qemu-aarch64", "-cpu", "max", program] if arch == "arm64" else [program])
    registers, stack = state[:33 * 8], state[33 * 8:][:copied]
    data = mapped(arch, program, Sample.REGS_USER | Sample.STACK_USER, **event)
    ip = struct.unpack("<33Q", registers)[32 if arch == "arm64" else 8]
    body = words(1, ip, 1 << 32 | 1, 1, 0, 1, 2) + registers
    data.records.append(record(9, body + words(len(stack)) + stack + words(len(stack)), USER))
    return data


@pytest.mark.parametrize(
    "arch, flags",
    [
        ("x86_64", ("-Wl,--eh-frame-hdr",)),
        ("x86_64", ("-fno-asynchronous-unwind-tables",)),
        ("arm64", ()),
        ("arm64", ("-mbranch-protection=pac-ret",)),
    ],
)
def test_dwarf(tmp_path: Path, arch: str, flags: tuple[str, ...]) -> None:
    stack = only_stack(dwarf_sample(arch, sampler(arch, *flags)), tmp_path)
    assert stack.functions[:4] == CALLS and stack.functions[-1] == "_start" and not stack.reason


def test_the_signed_sample_is_really_signed() -> None:
    program = sampler("arm64", "-mbranch-protection=pac-ret")
    state = check_output(["qemu-aarch64", "-cpu", "max", program])
    callers = range(nm(program)["main"], nm(program)["outermost"] + 0x400)
    assert any(word >> 48 and word % 2**48 in callers for (word,) in struct.iter_unpack("Q", state))


@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_an_unfinished_stack_keeps_its_frames_and_says_why(tmp_path: Path, arch: str) -> None:
    program = sampler(arch, "-Wl,--eh-frame-hdr")
    stack = only_stack(dwarf_sample(arch, program, copied=512), tmp_path)
    assert stack.functions == CALLS[:2] and "deeper than the copy" in stack.reason

    stack = only_stack(dwarf_sample(arch, program, max_stack=3), tmp_path)
    assert stack.functions == CALLS[:3] and "max-stack" in stack.reason

    stack = only_stack(dwarf_sample(arch, program), tmp_path, tmp_path)
    assert stack.functions == ["?"] and "is missing" in stack.reason

    bare = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-Wl,--eh-frame-hdr")
    stack = only_stack(dwarf_sample(arch, sampler(arch, *bare)), tmp_path)
    assert stack.functions[0] == CALLS[0] and "no unwind information" in stack.reason


@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_code_without_unwind_information_is_passed_by_frame_pointers(
    tmp_path: Path, arch: str
) -> None:
    bare = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-Wl,--eh-frame-hdr")
    stack = only_stack(dwarf_sample(arch, sampler(arch, *bare, "-O0")), tmp_path)
    assert stack.functions[:4] == CALLS and "a caller may be missing" in stack.reason


def test_an_arm64_plt_stub_has_no_unwind_information_but_returns_by_x30(tmp_path: Path) -> None:
    program = build("arm64", PROGRAMS / "inlined.c", "-no-pie")
    functions = listing(program).functions
    data = mapped("arm64", program, Sample.REGS_USER | Sample.STACK_USER)
    stub, caller = functions["puts@plt"] + 4, functions["_start"] + 8
    registers = words(*[0] * 30, caller, 0x7000, stub)
    body = words(1, stub, 1 << 32 | 1, 1, 0, 1, 2) + registers + words(8, 0, 8)
    data.records.append(record(9, body, USER))
    stack = only_stack(data, tmp_path)
    assert stack.functions == ["puts@plt", "_start"] and not stack.reason


def test_a_return_address_belongs_to_the_call_before_it(tmp_path: Path) -> None:
    program = sampler("arm64")
    text = run("llvm-nm", "-S", program).stdout
    start, size = (int(word, 16) for word in re.findall(r"(\w+) (\w+) t roomy", text)[0])
    data = mapped("arm64", program, Sample.CALLCHAIN)
    chain = [CONTEXT_KERNEL, 2**64 - 2**20, CONTEXT_USER, nm(program)["innermost"]]
    data.sample(chain[1], callchain=[*chain, 0x2A << 48 | start + size], time=1)
    assert only_stack(data, tmp_path).functions == ["?", "innermost", "roomy"]


def test_lbr(tmp_path: Path) -> None:
    program = sampler("x86_64", "-Wl,--eh-frame-hdr")
    at = [nm(program)[name] for name in CALLS]
    data = mapped("x86_64", program, Sample.BRANCH_STACK, branch_type=BRANCH_CALL_STACK)
    data.sample(at[0], branches=[(caller, callee, 0) for callee, caller in zip(at, at[1:])], time=1)
    assert only_stack(data, tmp_path).functions == CALLS


def test_stock_perfs_sample_unwinds_through_a_signal_and_libc(tmp_path: Path) -> None:
    (tmp_path / "signal.c").write_text("""
        #include <signal.h>
        #include <stdlib.h>
        static volatile long spins;
        static void handler(int number) { while (++spins < 30000000); }
        static int compare(const void *a, const void *b) { return raise(SIGUSR1) + 1; }
        int main(void) { int a[2]; signal(SIGUSR1, handler); qsort(a, 2, 4, compare); }
    """)
    program, data = build("x86_64", tmp_path / "signal.c"), tmp_path / "perf.data"
    options = "-N", "-B", "-e", "cpu-clock:u", "--call-graph", "dwarf"
    if run("perf", "record", *options, "-o", data, program, status=None).returncode:
        pytest.skip("this user may not sample")
    found = [stack for stack in stacks(data) if stack.functions[0] == "handler"]
    assert found
    for stack in found:
        assert in_order(["handler", "raise", "compare", "main", "_start"], stack.functions)
        assert not stack.reason
