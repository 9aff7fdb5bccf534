"""The device-tree include and the Kconfig fragment, against Linux's own source."""

import re
from pathlib import Path

import pytest

from tests.guest.cache import built, unpacked
from tests.guest.image import ZYNQMP, compile_tree
from tests.support.programs import run

pytestmark = [pytest.mark.once, pytest.mark.xdist_group("linux-source")]

SOURCE = "linux-source-6.12"
TREES = "arch/arm64/boot/dts/xilinx"
KCONFIGS = """init/Kconfig fs/proc/Kconfig arch/arm64/Kconfig.debug
    drivers/hwtracing/coresight/Kconfig"""


@pytest.fixture(scope="module")
def linux() -> Path:
    def extract(folder: Path) -> None:
        archive = unpacked("amd64", "^linux-source", SOURCE) / f"usr/src/{SOURCE}.tar.xz"
        names = [f"{SOURCE}/{name}" for name in wanted]
        unpack = "tar", "-x", "-I", "xz -T0", "--strip-components=1", "--occurrence"
        run(*unpack, "-f", archive, "-C", folder, *names, timeout=900)

    wanted = [TREES, "include/dt-bindings", "include/uapi/linux/input-event-codes.h"]
    wanted += KCONFIGS.split()
    return built("linux-source", [SOURCE, *wanted], extract)


def compile_board(linux: Path, board: str, addition: str, output: Path) -> str:
    source = output.with_suffix(".dts")
    source.write_text(f'#include "{board}"\n{addition}\n')
    return compile_tree(source, output, linux / TREES, linux / "include", ZYNQMP)


def get(tree: Path, node: str, name: str) -> str:
    return run("fdtget", "-tx", tree, node, name).stdout.strip()


@pytest.mark.parametrize(
    "board",
    [
        "zynqmp-zcu102-rev1.0.dts",
        "zynqmp-zcu104-revC.dts",
        "zynqmp-sm-k26-revA.dts",
        "avnet-ultra96-rev1.dts",
    ],
)
def test_the_include_adds_no_warning_to_a_board(linux: Path, board: str, tmp_path: Path) -> None:
    tree = tmp_path / "traced.dtb"
    before = compile_board(linux, board, "", tmp_path / "stock.dtb")
    after = compile_board(linux, board, '#include "zynqmp-coresight.dtsi"', tree)
    assert after.count("Warning") == before.count("Warning"), after

    for cpu in range(4):
        etm = f"/etm@{0xFEC40000 + cpu * 0x100000:x}"
        assert get(tree, etm, "cpu") == get(tree, f"/cpus/cpu@{cpu}", "phandle")
        assert get(tree, etm, "clocks") == get(tree, "/axi/debug@fec10000", "clocks")
        port = f"/funnel@fe920000/in-ports/port@{cpu}/endpoint"
        assert get(tree, f"{etm}/out-ports/port/endpoint", "remote-endpoint") == get(
            tree, port, "phandle"
        )


def test_the_fragment_names_options_that_exist(linux: Path) -> None:
    text = "".join((linux / name).read_text() for name in KCONFIGS.split())
    known = set(re.findall(r"^(?:menu)?config (\w+)", text, re.MULTILINE))
    fragment = (ZYNQMP / "coresight.config").read_text()
    options = set(re.findall(r"^CONFIG_(\w+)=y", fragment, re.MULTILINE))
    assert {"CORESIGHT_LINK_AND_SINK_TMC", "PID_IN_CONTEXTIDR"} < options <= known
