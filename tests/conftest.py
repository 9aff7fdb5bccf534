"""Fixtures that tests in any folder may use."""

from tests.guest.fixtures import guest, machines

__all__ = ["guest", "machines"]
