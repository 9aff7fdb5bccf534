"""What all formats promise: one result however it is made, and no file lost."""

import shutil
from pathlib import Path

import pytest

from tests.support import views
from tests.support.emulated import build, record
from tests.support.programs import DECODE, Word, capture, run, summary
from tests.support.views import each_architecture, export_to, folded, timed

pytestmark = views.shares_recordings

FORMATS = "perfetto", "folded", "html", "lcov", "autofdo", "bolt", "profile"


@each_architecture
def test_output_depends_on_neither_jobs_nor_engine(arch: str, tmp_path: Path) -> None:
    data = record(arch, build(arch, "threads.c"), 3, 30, per_thread=False, tick=2000).data
    assert summary(data)["trace_bytes"] > 20_000
    exports = [["export", "--format", name] for name in ("profile", "perfetto", "html")]
    for view in ["calls"], *exports:
        one, *others = (
            run(DECODE, *view, *options, data).stdout
            for options in (["--jobs=1"], ["--jobs=3"], ["--jobs=2", "--engine=reference"])
        )
        assert one and [other == one for other in others] == [True, True], view


def test_a_long_trace_without_symbols_is_the_same_from_both_engines(tmp_path: Path) -> None:
    folder = capture("pt/qemu")
    (tmp_path / "start.pt").write_bytes((folder / "trace.pt").read_bytes()[:400_000])
    raw = "--raw=pt", "--image-list", folder / "image.map", tmp_path / "start.pt"
    for format, option in ("profile", "--output=-"), ("perfetto", "--max-size=100K"):
        tuned, reference = (
            run(DECODE, "export", "--format", format, option, *raw, *how).stdout
            for how in (["--jobs=1"], ["--jobs=2", "--engine=reference"])
        )
        assert len(tuned) > 5_000 and len({tuned, reference}) == 1


@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk_is_an_error(format: str) -> None:
    command = DECODE, "export", "--format", format, timed("x86_64").data
    assert "No space left" in run(*command, "-o", "/dev/full", status=1).stderr


def test_no_file_is_lost(tmp_path: Path) -> None:
    data = Path(shutil.copy(timed("x86_64").data, tmp_path))
    earlier = tmp_path / "earlier"
    earlier.write_text("kept")
    command = DECODE, "export", data, "--format", "folded", "-o"

    assert "overwrite an input" in run(*command, data, status=2).stderr
    assert "No such file" in run(*command, tmp_path / "no" / "out", status=1).stderr
    assert "trace" in run(*command, earlier, "--event", "cycles", status=1).stderr
    assert earlier.read_text() == "kept" and set(tmp_path.iterdir()) == {data, earlier}


def test_options_of_other_formats_are_refused(tmp_path: Path) -> None:
    data = timed("x86_64").data
    profile = export_to(tmp_path / "profile", "profile", data)
    refusals: dict[str, list[Word]] = {
        "give --format": [data],
        "--max-size": ["--format=folded", "--max-size=100K", data],
        "more than one": ["--format=html", data, data],
        "no timeline": ["--format=perfetto", profile],
        "cannot select": ["--format=folded", "--tid=1", profile],
    }
    for words, arguments in refusals.items():
        assert words in run(DECODE, "export", *arguments, status=2).stderr


def test_folded_counts_every_instruction_of_a_real_trace() -> None:
    folder = capture("pt/mruby-wrapped")
    arguments = "--symfs", folder, folder / "perf.data"
    assert sum(folded(*arguments).values()) == summary(*arguments)["instructions"]


def test_folded_shortens_a_deep_recursion(tmp_path: Path) -> None:
    source = tmp_path / "deep.c"
    source.write_text(
        "int down(int n) { return n ? down(n - 1) + 1 : 0; } int main() { return !down(5000); }"
    )
    recording = record("x86_64", build("x86_64", source, "-O0"))
    stacks = folded(recording.data)

    assert sum(stacks.values()) == len(recording.path)
    (deep,) = [stack for stack in stacks if stack.endswith(";down;[deeper calls];down")]
    assert deep.count(";") == 513 and views.functions(recording.data)["down"]["calls"] == 5001
