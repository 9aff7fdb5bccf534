"""Runs each cmocka program."""

from pathlib import Path

import pytest

from tests.support.programs import BUILD, ROOT, run

UNITS = sorted(str(path.relative_to(ROOT / "tests")) for path in ROOT.glob("tests/**/*_test.c"))


@pytest.mark.parametrize("source", UNITS)
def test_unit(source: str, tmp_path: Path) -> None:
    name = source.removesuffix(".c").replace("/", "_").replace("-", "_")
    assert "[  PASSED  ]" in run(BUILD / "tests" / name, cwd=tmp_path).stderr
