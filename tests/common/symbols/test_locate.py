"""Where a recording's files are looked for, and which are refused."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from tests.common.symbols.inspection import build_id, example, names, nm
from tests.support.perfdata import PerfData
from tests.support.programs import run

BASE = 0x555500000000
FOUND, UNKNOWN = ["outer"], ["[unknown]"]


def recording(path: str | Path, checked: bool = True, arch: str = "x86_64") -> PerfData:
    data = PerfData(arch=arch)
    data.mmap(1, BASE, 0x100000, path, build_id=build_id(example()) if checked else b"")
    data.sample(BASE + nm(example())["outer"], time=1)
    return data


def put(path: Path, *flags: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(example(*flags), path))


def test_the_recorded_path(tmp_path: Path) -> None:
    assert names(recording(f"{example()} (deleted)"), tmp_path) == (FOUND, "")


def test_a_rebuilt_file_is_refused_by_name(tmp_path: Path) -> None:
    path = put(tmp_path / "program", "-O1")
    found, warnings = names(recording(path), tmp_path)
    assert found == UNKNOWN
    assert f"{path} does not match the recording" in warnings
    assert build_id(path).hex() in warnings and build_id(example()).hex() in warnings


def test_a_file_without_an_identity_is_used_with_a_warning(tmp_path: Path) -> None:
    found, warnings = names(recording(example(), checked=False), tmp_path)
    assert found == FOUND and "unchecked" in warnings
    found, warnings = names(recording(example(), checked=False, arch="aarch64"), tmp_path)
    assert found == UNKNOWN and "it is not for aarch64" in warnings


def test_binaries_by_build_id_before_name(tmp_path: Path) -> None:
    put(tmp_path / "store/program", "-O1")
    put(tmp_path / "store/deep/renamed")
    os.mkfifo(tmp_path / "store/fifo")
    data = recording("/absent/program")
    assert names(data, tmp_path, "--binaries", tmp_path / "store", timeout=20) == (FOUND, "")


def test_binaries_by_the_nearest_name(tmp_path: Path) -> None:
    put(tmp_path / "store/a/program", "-O0", "-static")
    put(tmp_path / "store/bin/program")
    data = recording("/absent/bin/program", checked=False)
    assert names(data, tmp_path, "--binaries", tmp_path / "store") == (FOUND, "")


def test_perfs_cache(tmp_path: Path) -> None:
    name = build_id(example()).hex()
    put(tmp_path / ".debug/.build-id" / name[:2] / name[2:] / "elf")
    (tmp_path / "root").mkdir()
    data, environment = recording("/absent"), os.environ | {"HOME": str(tmp_path)}
    assert names(data, tmp_path, env=environment)[0] == FOUND
    assert names(data, tmp_path, "--symfs", tmp_path / "root", env=environment)[0] == UNKNOWN


def test_links_in_a_symfs_lead_inside_it(tmp_path: Path) -> None:
    put(tmp_path / "root/opt/real/program")
    (tmp_path / "root/bin").symlink_to("/opt/../opt/real")
    assert names(recording("/bin/program"), tmp_path, "--symfs", tmp_path / "root") == (FOUND, "")


@pytest.mark.parametrize("path", ["{host}", "/../program", "/absolute", "/relative", "/loop"])
def test_nothing_comes_from_outside_a_symfs(tmp_path: Path, path: str) -> None:
    host, root = put(tmp_path / "program"), tmp_path / "root"
    root.mkdir()
    for name, target in ("absolute", str(host)), ("relative", "../program"), ("loop", "loop"):
        (root / name).symlink_to(target)
    assert names(recording(path.format(host=host)), tmp_path, "--symfs", root)[0] == UNKNOWN


def test_a_fifo_is_not_opened(tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "fifo")
    found, warnings = names(recording(tmp_path / "fifo"), tmp_path, timeout=20)
    assert found == UNKNOWN and "not a regular file" in warnings


def test_an_embedded_copy_comes_first(tmp_path: Path) -> None:
    path = put(tmp_path / "program", "-O1")
    data = recording(path)
    data.embed(path, example().read_bytes(), build_id(example()))
    assert names(data, tmp_path) == (FOUND, "")


def test_an_embedded_copy_past_the_limit_is_not_unpacked(tmp_path: Path) -> None:
    data, content = recording("/absent"), example().read_bytes()
    data.embed("/absent", content, build_id(example()))
    stated = len(content).to_bytes(8, "little")
    data.features[232] = data.features[232].replace(stated, (1 << 29).to_bytes(8, "little"), 1)
    found, warnings = names(data, tmp_path)
    assert found == UNKNOWN and "past the limit" in warnings


def test_compressed_sections_count_towards_that_limit(tmp_path: Path) -> None:
    program = example("-gz=zlib")
    content = bytearray(program.read_bytes())
    sections = run("readelf", "-SW", program).stdout
    (offset,) = re.findall(r"\.debug_info +PROGBITS +\w+ (\w+)", sections)
    struct.pack_into("<Q", content, int(offset, 16) + 8, 1 << 29)
    data = recording("/absent", checked=False)
    data.embed("/absent", bytes(content), build_id(program))
    assert "past the limit" in names(data, tmp_path)[1]
