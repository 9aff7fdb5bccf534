"""The kernel's symbols, from a vmlinux, a module's file or kallsyms, under KASLR."""

import lzma
import shutil
from pathlib import Path

import pytest

from tests.common.symbols.inspection import build_id, example, names, nm
from tests.support.perfdata import PerfData
from tests.support.programs import run

TEXT, MODULE = 0xFFFFFFFF9A000000, 0xFFFFFFFFC0100000


def recording(*addresses: int, identity: bytes = b"", module: str | Path = "[my_mod]") -> PerfData:
    data = PerfData()
    data.mmap(-1, TEXT, 0x100000, "[kernel.kallsyms]_text", offset=TEXT, build_id=identity)
    data.mmap(-1, MODULE, 0x10000, module)
    for time, address in enumerate(addresses, 1):
        data.sample(address, time=time)
    return data


def kallsyms(folder: Path, text: int) -> Path:
    lines = [
        f"{text:x} T _text",
        f"{text + 0x100:x} t __hidden_alias",
        f"{text + 0x100:x} T first",
        f"{text + 0x200:x} d variable",
        f"{MODULE + 0x10:x} t in_module\t[my_mod]",
    ]
    (folder / "kallsyms").write_text("\ufeff" + "\r\n".join(lines))
    return folder / "kallsyms"


def test_kallsyms(tmp_path: Path) -> None:
    data = recording(TEXT + 0x1FF, TEXT + 0x200, MODULE + 0x20, module="/lib/my-mod.ko.xz")
    found = names(data, tmp_path, "--kallsyms", kallsyms(tmp_path, TEXT))
    assert found == (["first", "[unknown]", "in_module"], "")


def test_kallsyms_of_another_boot_names_the_kernel_but_no_module(tmp_path: Path) -> None:
    data = recording(TEXT + 0x1FF, MODULE + 0x20)
    found, _ = names(data, tmp_path, "--kallsyms", kallsyms(tmp_path, TEXT - 0x400000))
    assert found == ["first", "[unknown]"]


def test_hidden_addresses_are_explained(tmp_path: Path) -> None:
    (tmp_path / "kallsyms").write_text("0000000000000000 T _text\n0000000000000000 T first\n")
    found, warnings = names(recording(TEXT), tmp_path, "--kallsyms", tmp_path / "kallsyms")
    assert found == ["[unknown]"] and "kptr_restrict" in warnings


def test_vmlinux(tmp_path: Path) -> None:
    vmlinux = example("-no-pie", "-Wl,--defsym=_text=_init")
    outer = TEXT + nm(vmlinux)["outer"] - nm(vmlinux)["_text"]
    data = recording(outer, identity=build_id(vmlinux))
    assert names(data, tmp_path, "--vmlinux", vmlinux) == (["outer"], "")

    (tmp_path / "root/boot").mkdir(parents=True)
    shutil.copy(example(), tmp_path / "root/boot/vmlinux-1")
    shutil.copy(vmlinux, tmp_path / "root/boot/vmlinux-2")
    assert names(data, tmp_path, "--symfs", tmp_path / "root") == (["outer"], "")

    found, warnings = names(data, tmp_path, "--vmlinux", example())
    assert found == ["[unknown]"] and "does not match the recording" in warnings


@pytest.mark.parametrize("name", ["mod.ko", "mod.ko.xz"])
def test_a_modules_file_gives_names_and_relocated_lines(tmp_path: Path, name: str) -> None:
    (tmp_path / "mod.c").write_text("int one(void) { return 1; }\nint two(void) { return 2; }\n")
    run("gcc", "-g", "-c", tmp_path / "mod.c", "-o", tmp_path / "mod.ko")
    data = recording(MODULE + nm(tmp_path / "mod.ko")["two"], module=f"/lib/modules/{name}")
    (tmp_path / "mod.ko.xz").write_bytes(lzma.compress((tmp_path / "mod.ko").read_bytes()))
    found, _ = names(data, tmp_path, "--binaries", tmp_path, "-F", "ip,sym,srcline")
    assert found == ["two", "mod.c:2"]
