"""A guest's root file system, device tree and QEMU command."""

import re
import shutil
from pathlib import Path

from tests.guest.cache import built, unpacked
from tests.guest.kernel import MODEL, Kernel
from tests.support.programs import ROOT, Word, run

HERE = ROOT / "tests/guest"
ZYNQMP = ROOT / "arm64/record/board/zynqmp"
TRANSPORT_MODULES = "virtio_pci", "virtio_console", "9pnet_virtio", "9p"
FOLDERS = "bin boot dev etc exchange lib/modules proc root run sys tmp usr/bin"


def machine(kernel: Kernel) -> list[Word]:
    common = "-accel tcg -smp 2 -m 768M -nodefaults -nic none -display none -no-reboot".split()
    if kernel.is_arm:
        return ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a53", *common]
    return ["qemu-system-x86_64", "-cpu", "Nehalem", *common]


def boot_command(kernel: Kernel, image: Path) -> list[Word]:
    options = "loglevel=5 panic=-1 mitigations=off cryptomgr.notests init_on_alloc=0 nosoftlockup"
    options += " console=ttyAMA0" if kernel.is_arm else " console=ttyS0 tsc=reliable no_timer_check"
    tree: list[Word] = ["-dtb", image / "board.dtb"] if kernel.is_arm else []
    files: list[Word] = ["-kernel", kernel.image, "-initrd", image / "initrd", *tree]
    return [*machine(kernel), *files, "-append", options]


def userland(kernel: Kernel) -> Path:
    """Where perf and its libraries come from."""
    if kernel.is_arm:
        return unpacked("arm64", "^(lib|zlib|linux-perf|busybox)", "linux-perf", "busybox-static")
    return Path("/")


def libraries(program: Path, kernel: Kernel) -> dict[str, Path]:
    """All that a program loads at its start, by name."""
    folders = [userland(kernel) / top / kernel.triplet for top in ("lib", "usr/lib")]
    found: dict[str, Path] = {}
    pending = [program]
    while pending:
        for name in re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", pending.pop()).stdout):
            if name not in found:
                found[name] = next(at / name for at in folders if (at / name).exists())
                pending.append(found[name])
    return found


def compile_tree(source: Path, output: Path, *includes: Path) -> str:
    """Compiles a device tree the way the kernel's build does, and returns dtc's warnings."""
    preprocess = "cpp -nostdinc -undef -D__DTS__ -x assembler-with-cpp".split()
    text = run(*preprocess, *(f"-I{folder}" for folder in includes), source).stdout
    return run("dtc", "-i", output.parent, "-o", output, "-O", "dtb", "-", input=text).stderr


def _write_tree(kernel: Kernel, folder: Path) -> None:
    run(*machine(kernel), "-M", f"dumpdtb={folder}/virt.dtb")
    run("dtc", "-o", folder / "virt.dts", folder / "virt.dtb")
    compile_tree(MODEL / "board.dts", folder / "board.dtb", ZYNQMP, kernel.headers / "include")


def _add_modules(kernel: Kernel, root: Path) -> None:
    modules = kernel.stock_modules(*TRANSPORT_MODULES, "coresight")
    modules["trace_model"] = kernel.build_module(MODEL).read_bytes()
    for name, data in modules.items():
        (root / f"lib/modules/{name}.ko").write_bytes(data)
    (root / "lib/modules/order").write_text("".join(f"{name}\n" for name in modules))


def _add_programs(kernel: Kernel, root: Path) -> None:
    busybox = userland(kernel) if kernel.is_arm else unpacked("amd64", "^busybox", "busybox-static")
    shutil.copy(busybox / "bin/busybox", root / "bin")
    shutil.copy(HERE / "init", root)
    shutil.copy(HERE / "reset", root / "usr/bin/reset-guest")
    perf = Path(shutil.copy(userland(kernel) / "usr/bin/perf", root / "usr/bin"))
    for name, path in libraries(perf, kernel).items():
        shutil.copy(path, root / "lib" / name)
    (root / "lib64").symlink_to("lib")
    compiler = f"{kernel.triplet}-gcc", "-O1", "-g", "-D_GNU_SOURCE", f"-I{ROOT}"
    run(*compiler, HERE / "workload.c", "-o", root / "usr/bin/workload")
    run(*compiler, HERE / "workload.c", "-DPLUGIN", "-shared", "-o", root / "lib/libplugin.so")


def build_image(kernel: Kernel) -> Path:
    """A folder with `initrd`, the same files unpacked in `root`, and for arm64 `board.dtb`."""

    def build(folder: Path) -> None:
        root = folder / "root"
        for name in FOLDERS.split():
            (root / name).mkdir(parents=True)
        (root / "tmp").chmod(0o1777)
        (root / "etc/passwd").write_text("root::0:0::/root:/bin/sh\nuser::1000:1000::/:/bin/sh\n")
        shutil.copy(kernel.files / f"boot/config-{kernel.release}", root / "boot")
        _add_modules(kernel, root)
        _add_programs(kernel, root)
        names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
        run("cpio", "-o", "-H", "newc", "-R", "0:0", "-O", "../initrd", input=names, cwd=root)
        if kernel.is_arm:
            _write_tree(kernel, folder)

    sources = [HERE / name for name in ("image.py", "init", "reset", "workload.c")]
    sources += [*sorted(MODEL.iterdir()), ZYNQMP / "zynqmp-coresight.dtsi"]
    return built(f"image-{kernel.name}", [kernel.release, *sources], build)
