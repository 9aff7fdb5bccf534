"""A damaged ELF file gives all that it still holds, with one warning."""

import random
from pathlib import Path

import pytest

from tests.common.symbols import damage
from tests.common.symbols.inspection import ask, build_id, example, listing, nm
from tests.support.programs import run

EXPORTED, LOCAL, LINES = range(3)


@pytest.mark.parametrize(
    "harm, left",
    [
        (damage.names_out_of_range, LOCAL),
        (damage.shstrndx_out_of_range, LINES),
        (damage.shstrndx_of_another_section, LINES),
        (damage.string_tables_of_the_wrong_type, LINES),
        (damage.symbols_linked_to_nothing, LINES),
        (damage.no_section_headers, EXPORTED),
        (damage.cut_in_the_last_header, LOCAL),
        (damage.cut_before_the_symbols, EXPORTED),
        (damage.unterminated_debuglink, LINES),
    ],
)
def test_what_is_left_is_read(tmp_path: Path, harm: damage.Damage, left: int) -> None:
    program, path = example("-rdynamic"), tmp_path / "damaged"
    run("objcopy", f"--add-gnu-debuglink={program}", program, path)
    file = bytearray(path.read_bytes())
    harm(file)
    path.write_bytes(file)
    found, whole = listing(path), listing(program)

    assert found.build_id == build_id(program).hex()
    for name in ["main", "puts@plt"] + ["outer"] * (left >= LOCAL):
        assert found.functions[name] == whole.functions[name]
    if left == LINES:
        outer = [whole.functions["outer"]]
        assert ask("frames", path, outer) == ask("frames", program, outer)
    # A file may rightly have no sections.
    assert len(found.warnings) == (harm is not damage.no_section_headers)
    assert all(f"{path} is damaged" in warning for warning in found.warnings)


def test_random_damage_crashes_nothing(tmp_path: Path) -> None:
    program, path = example("-rdynamic"), tmp_path / "damaged"
    whole, outer = program.read_bytes(), nm(program)["outer"]
    headers = damage.section_headers(bytearray(whole))[0]
    chance = random.Random(6)
    named = 0
    for _ in range(60):
        file = bytearray(whole)
        start, end = chance.choice([(4, 0x700), (headers, len(whole)), (0, len(whole))])
        for _ in range(12):
            file[chance.randrange(start, end)] = chance.choice([0, 1, 0x7F, 0xFF])
        path.write_bytes(file)
        named += "outer" in listing(path, timeout=20).functions
        assert len(ask("frames", path, [outer])) == 1
    assert named > 30
