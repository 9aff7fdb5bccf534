"""Every source of symbols."""

import lzma
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.common.symbols.inspection import ask, build_id, example, listing, nm
from tests.support.emulated import build
from tests.support.programs import run


def library(folder: Path, source: str, *flags: str) -> Path:
    (folder / "library.c").write_text(source)
    return build("x86_64", folder / "library.c", "-shared", "-fPIC", *flags)


def split(program: Path, folder: Path) -> tuple[Path, Path]:
    """A stripped copy with a .gnu_debuglink, and its debug file."""
    stripped, debug = folder / "program", folder / "program.debug"
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program, stripped)
    return stripped, debug


def move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_functions_and_variables_are_where_nm_has_them(arch: str) -> None:
    program = example(arch=arch)
    expected, found = nm(program), listing(program)
    assert found.build_id == build_id(program).hex() and not found.warnings
    for name in "main", "outer", "counted", "_start":
        assert found.functions[name] == expected[name]
    assert not [name for name in found.functions if name.startswith("$")]
    assert ask("data", program, [expected["zeroed"] + 255, expected["main"]]) == ["zeroed", "?"]


@pytest.mark.parametrize("strip", [(), ("-s",)])
def test_the_public_name_wins(tmp_path: Path, strip: tuple[str, ...]) -> None:
    versions = "OLD { global: old; }; NEW { global: release; __release; local: *; } OLD;"
    (tmp_path / "versions").write_text(versions)
    source = """
        static void a_local(void) {}
        void __release(void) __attribute__((alias("a_local")));
        void release(void) __attribute__((weak, alias("a_local")));
        void compat(void) __attribute__((alias("a_local")));
        __asm__(".symver compat, old@OLD");
    """
    path = library(tmp_path, source, f"-Wl,--version-script={tmp_path}/versions", *strip)
    assert {"a_local", "__release", "release", "old"} & set(listing(path).functions) == {"release"}


def test_cxx_and_rust_names_are_demangled_and_all_stay_text(tmp_path: Path) -> None:
    expected = {
        "_ZN5space5Shape4areaEi": "space::Shape::area",
        "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
        "_RNvCs1234_7mycrate3foo": "mycrate::foo",
        "_Z5innerbQcold": "inner.cold",
        "_Znot_mangled": "_Znot_mangled",
        "escape_Q": "escape_\\x1b",
    }
    source = "".join(f"int {name}(void) {{ return {n}; }}" for n, name in enumerate(expected))
    path = library(tmp_path, source)
    path.write_bytes(path.read_bytes().replace(b"escape_Q", b"escape_\x1b").replace(b"Qc", b".c"))
    assert set(expected.values()) <= set(listing(path).functions)


def test_a_name_that_would_demangle_to_terabytes_stays_as_it_is(tmp_path: Path) -> None:
    """Each template argument is a pair of the one before it."""
    doubling = "".join(f"S0_IS{n}_S{n}_E" for n in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    name = f"_Z1fI1PIiiE{doubling}Evv"
    path = library(tmp_path, f"int {name}(void) {{ return 1; }}")
    assert name in listing(path, timeout=10).functions


@pytest.mark.parametrize(
    "arch, flags",
    [
        ("x86_64", ()),
        ("x86_64", ("-fcf-protection", "-Wl,-z,ibtplt,-z,now")),
        ("x86_64", ("-fuse-ld=lld",)),
        ("arm64", ()),
        ("arm64", ("-no-pie", "-Wl,-z,force-bti,-z,pac-plt")),
    ],
)
def test_plt_stubs_are_where_objdump_has_them(arch: str, flags: tuple[str, ...]) -> None:
    program = example(*flags, arch=arch)
    objdump = "objdump" if arch == "x86_64" else "aarch64-linux-gnu-objdump"
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run(objdump, "-d", program).stdout, re.MULTILINE)
    expected = {name: int(address, 16) for address, name in stubs}
    found = {name: at for name, at in listing(program).functions.items() if name.endswith("@plt")}
    assert "puts@plt" in expected and found == expected


def test_a_static_programs_stubs_are_named_after_their_indirect_functions() -> None:
    assert "strlen@plt" in listing(example("-static")).functions


@pytest.mark.parametrize("place", ["bin", "bin/.debug", "usr/lib/debug/bin"])
def test_debuglink(tmp_path: Path, place: str) -> None:
    program = example("-Wl,--build-id=none")
    stripped, debug = split(program, tmp_path)
    # The program is named by a path that also means something under the root.
    move(debug, tmp_path / "root" / place.replace("bin", str(tmp_path)[1:]) / debug.name)
    assert "outer" not in listing(stripped).functions
    assert listing(stripped, tmp_path / "root").functions == listing(program).functions
    outer = [nm(program)["outer"]]
    assert ask("frames", stripped, outer, tmp_path / "root") == ask("frames", program, outer)


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
def test_another_builds_debug_file_is_refused(tmp_path: Path, flags: tuple[str, ...]) -> None:
    stripped, debug = split(example(*flags), tmp_path)
    run("objcopy", "--only-keep-debug", example(*flags, "-O1"), debug)
    found = listing(stripped)
    assert "outer" not in found.functions
    assert found.warnings == [f"the debug file {debug} is from another build, and is not used"]


def test_debug_file_by_build_id(tmp_path: Path) -> None:
    stripped, debug = split(example(), tmp_path)
    name = build_id(stripped).hex()
    move(debug, tmp_path / f"root/usr/lib/debug/.build-id/{name[:2]}/{name[2:]}.debug")
    assert listing(stripped, tmp_path / "root").functions == listing(example()).functions


def test_symfs_hides_the_hosts_debug_files(tmp_path: Path) -> None:
    stripped, _ = split(example(), tmp_path)
    (tmp_path / "root").mkdir()
    assert "outer" in listing(stripped).functions
    assert "outer" not in listing(stripped, tmp_path / "root").functions


def test_mini_debug_info(tmp_path: Path) -> None:
    mini, stripped = tmp_path / "mini", tmp_path / "program"
    run("objcopy", "--only-keep-debug", example(), mini)
    run("objcopy", "--strip-all", "--keep-symbol=outer", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}", example(), stripped)
    assert listing(stripped).functions["outer"] == nm(example())["outer"]


def test_debuginfod_is_asked_only_when_it_is_set_up(tmp_path: Path) -> None:
    stripped, debug = split(example(), tmp_path)
    move(debug, tmp_path / "server/buildid" / build_id(stripped).hex() / "debuginfo")
    environment = os.environ | {"DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
    assert "outer" not in listing(stripped, env=environment | {"DEBUGINFOD_URLS": ""}).functions
    assert not (tmp_path / "cache").exists()
    environment["DEBUGINFOD_URLS"] = f"file://{tmp_path}/server"
    assert "outer" in listing(stripped, env=environment).functions
