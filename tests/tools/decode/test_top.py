"""decode top, at the end of a recorder's pipe."""

import re
import struct
import subprocess
from pathlib import Path

import pytest

from tests.support.emulated import ARCHITECTURES, build, record
from tests.support.programs import DECODE, X86_RECORD, run, summary

SPINNER = """
#include <stdio.h>
#include <unistd.h>
__attribute__((noinline)) void spin_here(void) { for (volatile long i = 0;; i++); }
int main(void) { alarm(60); puts("up"); fflush(stdout); spin_here(); }
"""


def break_section_names(program: Path) -> None:
    image = bytearray(program.read_bytes())
    (table,) = struct.unpack_from("<Q", image, 0x28)
    size, count = struct.unpack_from("<HH", image, 0x3A)
    for index in range(count):
        struct.pack_into("<I", image, table + index * size, 0x7FFFFFF0)
    program.write_bytes(image)


def test_a_live_process_with_broken_section_names(tmp_path: Path) -> None:
    program = tmp_path / "spinner"
    run("gcc", "-O1", "-xc", "-", "-o", program, input=SPINNER)
    break_section_names(program)
    pipe = subprocess.PIPE
    with subprocess.Popen([program], stdout=pipe) as spinner:
        assert spinner.stdout and spinner.stdout.readline() == b"up\n"
        command = [str(X86_RECORD), "-e", "cpu-clock", "-p", str(spinner.pid), "-o", "-"]
        with (
            subprocess.Popen(command, stdout=pipe) as recorder,
            subprocess.Popen(
                [DECODE, "top", "-d", "0.1", "-"], stdin=recorder.stdout, stdout=pipe, text=True
            ) as top,
        ):
            assert top.stdout
            rows = (line.split() for line in top.stdout if "spin_here" in line)
            first = next(rows)
            later = next(row for row in rows if row[1] != first[1])
            assert spinner.poll() is None
            spinner.kill()
            top.communicate(timeout=60)
    assert later[2:] == ["spin_here", str(program)] and float(later[0][:-1]) > 50
    assert top.returncode == 0


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_trace_gives_the_summarys_table(arch: str) -> None:
    data = record(arch, build(arch, "calls.c")).data
    expected = summary(data)
    last = run(DECODE, "top", data).stdout.strip().split("\n\n")[-1].splitlines()
    assert last[0].startswith(f"{expected['instructions']:,} instructions")
    hottest = expected["hottest"][0]
    assert re.search(f" {hottest['instructions']:,} .* {hottest['file']}$", last[2])
