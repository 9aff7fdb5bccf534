"""Intel PT from silicon, whole and damaged."""

import random
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.support.programs import DECODE, Word, addresses, capture, run, summary

PSB = b"\x02\x82" * 8
ENGINES = ["auto", "reference"]


def dump(name: str, trace: Path | None = None) -> list[Word]:
    folder = capture(f"pt/{name}")
    return ["--raw", "pt", "--image-list", folder / "image.map", trace or folder / "trace.pt"]


def mruby_start(folder: Path, size: int = 40_000) -> tuple[bytes, Path]:
    """The first part of a trace, up to a PSB, and a file that holds it."""
    trace = capture("pt/mruby/trace.pt").read_bytes()
    trace = trace[: trace.index(PSB, size)]
    (folder / "start.pt").write_bytes(trace)
    return trace, folder / "start.pt"


@pytest.mark.once
@pytest.mark.parametrize("name, instructions", [("mruby", 6_334_131), ("qemu", 9_635_736)])
def test_the_tuned_engine_decodes_all_and_libipt_agrees(name: str, instructions: int) -> None:
    result = summary("--engine", "verify", *dump(name))
    assert result["engines"] == {"tuned": instructions, "reference": 0}
    assert {cause: count for cause, count in result["gaps"].items() if count} == {"overflow": 1}


def test_packet_counts() -> None:
    """As in `perf report -D`."""
    text = run(DECODE, "packets", capture("pt/no-image/perf.data.intel_pt-4.14")).stdout
    counts = Counter(re.findall(r"^[0-9a-f]{8}  (\S+)", text, re.M))
    expected = {"TNT": 69_516, "TIP": 12_039, "MTC": 2_802, "PIP": 441, "FUP": 149}
    assert {name: counts[name] for name in expected} == expected


@pytest.mark.parametrize("engine", ENGINES)
def test_ptwrite_needs_no_code(engine: str) -> None:
    result = summary("--engine", engine, capture("pt/no-image/ptwrite-aux-samples.data"))
    assert (result["messages"], result["samples"], result["instructions"]) == (85_859, 252, 0)


@pytest.mark.once
@pytest.mark.parametrize("name", ["perf.data.intel_pt-4.14", "ptwrite-aux-samples.data"])
def test_psb_times_equal_perfs(name: str) -> None:
    def syncs(*command: Word) -> list[tuple[str, str]]:
        text = run(*command, "--ns", "--itrace=p", "-i", capture(f"pt/no-image/{name}")).stdout
        return sorted(re.findall(r"\[(\d+)\] +([\d.]+):  +psb:", text))

    expected = syncs("perf", "script")
    assert len(expected) >= 10
    assert syncs(DECODE, "script") == expected


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "filling, cause",
    [
        (b"\0", "missing_code"),
        (b"\xeb\xfe\xeb\xfe\x90", "code_mismatch"),
        (b"\x90", "code_mismatch"),
        (b"\xc3", "code_mismatch"),
        (random.Random(1).randbytes(4099), "code_mismatch"),
    ],
    ids=["zeros", "loops", "nops", "returns", "noise"],
)
def test_what_is_no_program_counts_nothing(
    tmp_path: Path, engine: str, filling: bytes, cause: str
) -> None:
    _, trace = mruby_start(tmp_path)
    (tmp_path / "code").write_bytes((filling * (0xB6000 // len(filling) + 1))[:0xB6000])
    arguments: list[Word] = ["--raw", "pt", "--image", f"{tmp_path}/code@0x400000", trace]
    result = summary("--engine", engine, *arguments, status=1)
    assert result["gaps"][cause] > 0 and result["instructions"] == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_the_wrong_program_counts_nothing(engine: str) -> None:
    image = f"{capture('pt/qemu/pages.dump')}@0x400000"
    arguments: list[Word] = ["--raw", "pt", "--image", image, capture("pt/mruby/trace.pt")]
    result = summary("--engine", engine, *arguments, status=1)
    assert result["gaps"]["code_mismatch"] > 0 and result["instructions"] == 0


@pytest.mark.parametrize("zeroed", [False, True])
def test_missing_pages_are_no_mismatch(tmp_path: Path, zeroed: bool) -> None:
    """As in a fuzzer's page cache, which leaves them out or holds zeros."""
    _, trace = mruby_start(tmp_path)
    code = bytearray(capture("pt/mruby/pages.dump").read_bytes())
    pages = []
    for at in range(0, len(code), 4096):
        if at % (5 * 4096) == 0:
            code[at : at + 4096] = bytes(4096)  # noqa: E203
        if zeroed or at % (5 * 4096):
            pages.append(f"code:{at}:4096@{0x400000 + at:#x}\n")
    (tmp_path / "code").write_bytes(code)
    (tmp_path / "map").write_text("".join(pages))
    result = summary("--engine", "verify", "--raw", "pt", "--image-list", tmp_path / "map", trace)
    assert result["gaps"]["missing_code"] > 0 == result["gaps"]["code_mismatch"]
    assert result["instructions"] > summary(*dump("mruby", trace))["instructions"] / 2


def test_a_cut_trace_gives_all_before_the_cut(tmp_path: Path) -> None:
    trace, whole = mruby_start(tmp_path, 8_000)
    path = addresses(*dump("mruby", whole))
    lengths = []
    for size in sorted(random.Random(1).sample(range(200, len(trace)), 12)):
        (tmp_path / "cut.pt").write_bytes(trace[:size])
        part = addresses("--engine", "verify", *dump("mruby", tmp_path / "cut.pt"))
        assert part == path[: len(part)]
        lengths.append(len(part))
    assert lengths == sorted(lengths) and len(set(lengths)) > 9


def test_damage_costs_only_its_own_psb_period(tmp_path: Path) -> None:
    trace, whole = mruby_start(tmp_path, 8_000)
    first, second = [found.start() for found in re.finditer(PSB, trace)][2:4]
    (tmp_path / "before.pt").write_bytes(trace[:first])
    (tmp_path / "after.pt").write_bytes(trace[second:])
    before, after = (addresses(*dump("mruby", tmp_path / f"{n}.pt")) for n in ("before", "after"))
    chance = random.Random(2)
    for _ in range(10):
        damaged = bytearray(trace)
        start = chance.randrange(first + 100, second - 64)
        damaged[start : start + 64] = chance.randbytes(64)  # noqa: E203
        whole.write_bytes(damaged)
        path = addresses(*dump("mruby", whole))
        assert path[: len(before)] == before and path[::-1][: len(after)] == after[::-1]
        assert any(summary("--engine", "reference", *dump("mruby", whole))["gaps"].values())


def test_a_file_that_is_no_trace_has_no_sync_point() -> None:
    done = run(DECODE, *dump("mruby", capture("pt/mruby/pages.dump")), status=1)
    assert "no sync point" in done.stderr


@pytest.mark.parametrize(
    "option, value, hint",
    [("--core", "skylake", "FAMILY/MODEL"), ("--reg", "TRCIDR0=1", "MTC_PERIOD")],
)
def test_settings_that_are_not_pts_are_refused(option: str, value: str, hint: str) -> None:
    assert hint in run(DECODE, option, value, *dump("mruby"), status=2).stderr
