"""Source lines and inlined frames, with llvm-symbolizer as the oracle."""

import json
import shutil
from pathlib import Path

import pytest

from tests.common.symbols.inspection import COLLECTED, INLINED, INSPECT, ask, example, nm
from tests.support.programs import run


def code_of(program: Path) -> list[int]:
    rows = [line.split() for line in run("llvm-nm", "-S", program).stdout.splitlines()]
    ranges = [row[:2] for row in rows if row[-1] in ("main", "outer", "counted")]
    return [int(start, 16) + i for start, size in ranges for i in range(int(size, 16))]


def llvm_frames(program: Path, addresses: list[int]) -> list[str]:
    answers = run("llvm-symbolizer", "--output-style=JSON", "-e", program, *addresses).stdout
    return [
        "\t".join(
            "{FunctionName} {FileName}:{Line}:{Discriminator}".format(**frame)
            if frame["Line"] else "{FunctionName} :0:0".format(**frame)
            for frame in answer["Symbol"]
        )
        for answer in json.loads(answers)
    ]


@pytest.mark.parametrize(
    "arch, clang, flags",
    [
        ("x86_64", False, ("-gdwarf-4",)),
        ("x86_64", False, ("-gdwarf-5", "-gz")),
        ("x86_64", True, ("-gdwarf-4", "-fuse-ld=lld")),
        ("x86_64", True, ("-gdwarf-5", "-fdebug-info-for-profiling")),
        ("arm64", False, ("-no-pie",)),
    ],
)
def test_frames_equal_llvms(arch: str, clang: bool, flags: tuple[str, ...]) -> None:
    program = example(*flags, arch=arch, clang=clang)
    addresses = code_of(program)
    frames = ask("frames", program, addresses)
    assert frames == llvm_frames(program, addresses)
    assert max(line.count("\t") for line in frames) == 2


@pytest.mark.parametrize("arch, clang", [("x86_64", False), ("arm64", False), ("x86_64", True)])
def test_discarded_code_lends_no_lines(arch: str, clang: bool) -> None:
    kept = example("-ffunction-sections", arch=arch, clang=clang)
    collected = example(*COLLECTED, arch=arch, clang=clang)
    assert "unused_caller" not in nm(collected)
    assert ask("frames", collected, code_of(collected)) == ask("frames", kept, code_of(kept))

    source = INLINED.read_text().splitlines()
    rows = [line.split("\t") for line in run(INSPECT, "lines", collected).stdout.splitlines()]
    texts = {source[int(line) - 1].strip() for _, file, line in rows if file == str(INLINED)}
    assert "total ^= 5;" in texts and not [text for text in texts if "discarded" in text]


def test_dwarf_that_dwz_shared(tmp_path: Path) -> None:
    first, second, shared = (tmp_path / name for name in ("first", "second", "shared"))
    shutil.copy(example("-gdwarf-4"), first)
    shutil.copy(example("-gdwarf-4", "-O1"), second)
    addresses = code_of(first)
    expected = ask("frames", first, addresses)
    run("dwz", "-m", shared, first, second)
    assert ask("frames", first, addresses) == expected

    (tmp_path / "root").mkdir()
    done = run(INSPECT, "frames", first, tmp_path / "root", input=f"{nm(first)['outer']}\n")
    assert ".gnu_debugaltlink" in done.stderr and "outer" not in done.stdout


def test_a_source_file_has_one_name(tmp_path: Path) -> None:
    (tmp_path / "build/deep").mkdir(parents=True)
    (tmp_path / "a.c").write_text("int main(void) { return 0; }\n")
    run("gcc", "-g", ".././deep//../../a.c", "-o", tmp_path / "a", cwd=tmp_path / "build/deep")
    rows = run(INSPECT, "lines", tmp_path / "a").stdout.splitlines()
    assert {row.split("\t")[1] for row in rows} == {str(tmp_path / "a.c")}
