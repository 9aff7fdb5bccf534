"""What --dry-run prints, as data."""

from pathlib import Path

from tests.common.doctor.saved import SavedMachine
from tests.support.programs import Word, run

Block = dict[str, str]


def dry_run(recorder: Path, *options: Word) -> list[Block]:
    """One block for each event, the sideband's among them, and a last one for the recording."""
    blocks = []
    for paragraph in run(recorder, "--dry-run", *options).stdout.split("\n\n"):
        heading, *lines = paragraph.splitlines()
        block = {line[:24].strip(): line[25:] for line in lines}
        blocks.append(block | {"name": heading.removeprefix("event ")})
    return blocks


def planned(machine: SavedMachine, *options: Word) -> list[Block]:
    """The user's events."""
    blocks = dry_run(machine.recorder, *machine.options, *options)
    return [block for block in blocks[:-1] if block["name"] != "dummy:u"]


def said(machine: SavedMachine, *options: Word, status: int = 1) -> str:
    return run(machine.recorder, "--dry-run", *machine.options, *options, status=status).stderr


def number(block: Block, field: str) -> int:
    return int(block.get(field, "0").split()[0], 0)
