"""decode time, extract and packets --records."""

import re
from pathlib import Path

import pytest

from tests.support.perfdata import PerfData, Record, words
from tests.support.programs import DECODE, capture, run


def convert(path: Path, option: str, value: int | str) -> int:
    return int(run(DECODE, "time", option, value, path).stdout)


@pytest.mark.parametrize("long_form", [False, True])
def test_time_by_the_kernels_parameters(tmp_path: Path, long_form: bool) -> None:
    data = PerfData()
    data.add(Record.TIME_CONV, words(31, 715827882, -5000) + words(0, 0, 1) * long_form)
    path = data.write(tmp_path / "perf.data")
    cycles = 2**60 + 12345
    time = (cycles * 715827882 >> 31) - 5000
    assert convert(path, "--from-tsc", cycles) == time
    assert 0 <= cycles - convert(path, "--to-tsc", time) <= 3
    assert convert(path, "--to-tsc", 0) == 15000
    assert convert(path, "--to-tsc", "1.5") == convert(path, "--to-tsc", 1500000000)
    assert "had not started" in run(DECODE, "time", "--from-tsc", 1, path, status=1).stderr
    assert "3000.0000" in run(DECODE, "time", path).stdout


def test_time_by_clock_pairs_states_its_error(tmp_path: Path) -> None:
    data = PerfData()
    for pair in (3000, 1000, 20), (6000, 2010, 20), (9000, 3000, 25):
        data.addition(4, words(*pair))
    done = run(DECODE, "time", "--from-tsc", 4500, data.write(tmp_path / "perf.data"))
    assert done.stdout == "1505\n" and "error of 35 ns" in done.stderr


def test_time_refuses_what_it_cannot_convert(tmp_path: Path) -> None:
    data = PerfData()
    data.add(Record.TIME_CONV, words(31, 1, 0, 0, 0, 0))
    path = data.write(tmp_path / "perf.data")
    assert "no usable TIME_CONV" in run(DECODE, "time", "--to-tsc", 1, path, status=1).stderr
    assert "not \"soon\"" in run(DECODE, "time", "--to-tsc", "soon", path, status=2).stderr


def test_extract_serves_stock_perf(tmp_path: Path) -> None:
    (tmp_path / "demo.c").write_text("int marker(void) { return 1; }\n")
    build_id = bytes(range(20))
    flags = ["-shared", "-nostdlib", f"-Wl,--build-id=0x{build_id.hex()}"]
    run("cc", *flags, "-o", "demo.so", "demo.c", cwd=tmp_path)
    address = int(run("nm", "-D", tmp_path / "demo.so").stdout.split()[0], 16)
    data = PerfData()
    # No process has these IDs; perf would enter its mount namespace.
    for pid, name in (5000007, "/gone/demo.so"), (5000008, "[vdso]"):
        data.embed(name, (tmp_path / "demo.so").read_bytes(), build_id)
        data.build_id(name, build_id)
        data.mmap(pid, 0x400000, 0x4000, name, time=1)
        data.sample(0x400000 + address, pid=pid, time=2)
    data.write(tmp_path / "perf.data")
    for _ in range(2):
        assert "--symfs symfs" in run(DECODE, "extract", cwd=tmp_path).stdout
    names = run("perf", "script", "-f", "-F", "ip,sym", "--symfs", "symfs", cwd=tmp_path).stdout
    assert names.split()[1::2] == ["marker", "marker"]


def test_extract_stays_inside_its_folder(tmp_path: Path) -> None:
    inside, outside = tmp_path / "inside", tmp_path / "outside"
    inside.mkdir()
    outside.mkdir()
    (outside / "mine").write_text("kept")
    (inside / "folder").symlink_to(outside)
    (inside / "file").symlink_to(outside / "new")
    (inside / "hard").hardlink_to(outside / "mine")
    data = PerfData()
    for name in "/../outside/a", "../outside/b", "/folder/c", "/file", "/hard", "/..", "//good":
        data.embed(name, b"code")
    done = run(DECODE, "extract", "-o", inside, data.write(tmp_path / "perf.data"), status=1)
    assert "lacks 6 of the embedded files" in done.stderr
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("mine", "kept")]
    assert (inside / "good").read_text() == "code"


def test_extract_says_when_nothing_is_embedded(tmp_path: Path) -> None:
    PerfData().write(tmp_path / "perf.data")
    assert "embeds no code" in run(DECODE, "extract", cwd=tmp_path, status=1).stderr


def test_records_are_worded_as_perfs() -> None:
    path = capture("pt/no-image/perf.data.intel_pt-4.14")
    kinds = re.compile(r"PERF_RECORD_(?:MMAP|COMM|EXIT|SWITCH).*")
    shown = [f"--show-{kind}-events" for kind in ("task", "mmap", "switch")]
    theirs = kinds.findall(run("perf", "script", "-f", "--no-itrace", *shown, "-i", path).stdout)
    ours = kinds.findall(run(DECODE, "packets", "--records", path).stdout)
    assert len(ours) == 222 and sorted(ours) == sorted(theirs)


def test_records_inside_compressed_ones_are_listed_as_text(tmp_path: Path) -> None:
    data = PerfData()
    data.comm(7, "a\x1b[2Jb", time=1)
    data.compress()
    lines = run(DECODE, "packets", "--records", data.write(tmp_path / "perf.data")).stdout
    assert re.search(r"COMPRESSED\n *0x\w+z .*COMM: a\\x1b\[2Jb:7/7\n", lines)
