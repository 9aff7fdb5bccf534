"""The builds for arm64. The guest tests run the same cs-record on a real kernel."""

import json
from pathlib import Path

import pytest

from tests.guest.cache import CROSS
from tests.guest.guest import static_recorder
from tests.support.programs import DECODE, capture, run, summary

pytestmark = [pytest.mark.once, pytest.mark.xdist_group("cross")]


def test_the_recorder_is_one_small_static_file() -> None:
    recorder = static_recorder()
    assert recorder.stat().st_size < 3_000_000
    headers = run("readelf", "--file-header", "--program-headers", recorder).stdout
    assert "AArch64" in headers and "INTERP" not in headers and "DYNAMIC" not in headers
    assert "--per-thread" in run("qemu-aarch64", recorder, "--help").stdout


@pytest.fixture(scope="module")
def arm64_decode() -> tuple[str | Path, ...]:
    program = run(CROSS / "build", "decoder", timeout=1800).stdout.strip()
    return "qemu-aarch64", "-L", run(CROSS / "sysroot").stdout.strip(), program


@pytest.mark.parametrize("name", ["snapshots/juno_r1_1", "snapshots/TC2"])
def test_decode_on_arm64_gives_what_it_gives_here(
    arm64_decode: tuple[str | Path, ...], name: str
) -> None:
    there = json.loads(run(*arm64_decode, "summary", "--json", capture(name)).stdout)
    assert there["instructions"] == summary(capture(name))["instructions"] > 0
    flow = run(*arm64_decode, "flow", capture(name)).stdout
    assert flow == run(DECODE, "flow", capture(name)).stdout
