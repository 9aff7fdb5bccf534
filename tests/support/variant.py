"""Further builds of the tree, for the tests that need another compiler or sanitizer."""

import os
from pathlib import Path

from tests.support.programs import BUILD, ROOT, run


def build_variant(name: str, target: str, *options: str, compiler: str = "gcc") -> Path:
    """Build one target in a folder of that name inside the usual one."""
    folder = BUILD / f"variant-{name}"
    if not (folder / "build.ninja").exists():
        quick = ["-Doptimization=1", "-Ddebug=false", "-Db_lundef=false"]
        run("meson", "setup", *quick, *options, folder, ROOT, env=os.environ | {"CC": compiler})
    run("ninja", "-C", folder, target, timeout=1500)
    return folder / target
