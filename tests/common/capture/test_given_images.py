"""--image and --image-list, as people type and save them."""

from pathlib import Path

import pytest

from tests.support.programs import DECODE, addresses, run
from tests.support.tiny import LOOP_CODE, LOOP_PATH, LOOP_TRACE

LINE = "my code.bin:0x0:0xc@0x401000"


@pytest.fixture
def trace(tmp_path: Path) -> Path:
    (tmp_path / "my code.bin").write_bytes(LOOP_CODE)
    (tmp_path / "trace.pt").write_bytes(LOOP_TRACE)
    return tmp_path / "trace.pt"


@pytest.mark.parametrize(
    "text",
    [
        f"{LINE}\n",
        LINE,
        f"\ufeff{LINE}\r\n\r\n",
        f"# the loop\r{LINE}\r",
        f"  {LINE} ,,\n",
        f'"{LINE}"\n',
        '"my code.bin" : 0 : 12 @ 0X401000;\n',
        "my code.bin@4198400\n",
    ],
)
def test_a_list_as_people_save_it(trace: Path, text: str) -> None:
    listed = trace.with_name("images.txt")
    listed.write_bytes(text.encode())
    assert addresses("--raw", "pt", "--image-list", listed, trace) == LOOP_PATH


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\nmy code.bin@401000\n", "images.txt:2: the address 401000 may be hex or decimal"),
        (b"my code.bin@40f000\n", 'images.txt:1: "40f000" is no number; write hex with 0x'),
        (b"my code.bin\n", "is no ELF file, so say where it was"),
        (b"my code.bin:0:13@0x401000\n", "has only 0xc bytes"),
        (b"my code.bin:12@0x401000\n", "write FILE, FILE@ADDRESS or"),
        (b"my code.bin@0xfffffffffffffffc\n", "does not fit at"),
        (b"absent.bin@0x401000\n", "absent.bin"),
        (b"# nothing\n", "names no image"),
        (LINE.encode("utf-16"), "UTF-16"),
    ],
)
def test_a_faulty_list_says_why(trace: Path, content: bytes, message: str) -> None:
    listed = trace.with_name("images.txt")
    listed.write_bytes(content)
    assert message in run(DECODE, "--raw", "pt", "--image-list", listed, trace, status=1).stderr


@pytest.mark.parametrize(
    ("flags", "suffix"), [(["-static", "-Wl,-Ttext=0x401000"], ""), (["-static-pie"], "@0x400000")]
)
def test_an_elf_goes_by_its_program_headers(trace: Path, flags: list[str], suffix: str) -> None:
    program = trace.with_name("loop@host")
    source = f".globl _start\n_start: .byte {','.join(map(str, LOOP_CODE))}\n"
    run(
        "x86_64-linux-gnu-gcc", "-nostdlib", *flags, "-xassembler", "-", "-o", program, input=source
    )
    assert addresses("--raw", "pt", "--image", f"{program}{suffix}", trace) == LOOP_PATH
    refusal = run(DECODE, "--raw", "etm4", "--image", program, trace, status=1).stderr
    assert "another architecture" in refusal
