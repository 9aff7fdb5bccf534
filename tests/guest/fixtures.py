"""The `guest` fixture. Each kernel is booted when a test first needs it."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.guest.cache import locked
from tests.guest.guest import Guest
from tests.guest.kernel import Kernel
from tests.guest.machine import KEEP, Machine


@pytest.fixture(scope="session")
def machines() -> Iterator[dict[Kernel, Machine]]:
    running: dict[Kernel, Machine] = {}
    yield running
    for machine in running.values():
        if not KEEP:
            machine.stop()


@pytest.fixture
def guest(
    request: pytest.FixtureRequest, machines: dict[Kernel, Machine], tmp_path: Path
) -> Iterator[Guest]:
    if request.param not in machines:
        machines[request.param] = Machine(request.param)
    machine = machines[request.param]
    with locked(machine.folder):
        fresh = Guest(machine, tmp_path)
        yield fresh
        fresh.finish()
