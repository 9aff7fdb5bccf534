"""The public captures, against the answers that independent decoders give."""

import pytest

from tests.support.programs import DECODE, SHARED, capture, run

GROUPS = ["etm4", "ete", "legacy", "newer-arm", "pt", "samples", "diagnosis"]


@pytest.mark.parametrize("group", GROUPS)
def test_known_answers(group: str) -> None:
    capture()
    closing = run("/usr/bin/python3", SHARED / "check-captures", DECODE, group).stdout
    assert closing.endswith(" passed, 0 failed\n")
