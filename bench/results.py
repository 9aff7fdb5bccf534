"""The lines of the table."""

from dataclasses import dataclass

from bench.process import Failure


@dataclass(frozen=True)
class Result:
    work: str
    ours: str
    against: str
    result: str
    target: str = ""
    met: bool | None = None


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def size(count: float) -> str:
    return f"{count / 2**30:.3g} GB" if count >= 1000 * 2**20 else f"{count / 2**20:.3g} MB"


def faster(work: str, ours: float, peer: str, theirs: float, times: float | None) -> Result:
    """Ours is to be at least `times` as fast."""
    target, met = (f"at least {times:g}x", theirs / ours >= times) if times else ("", None)
    against = f"{peer}: {duration(theirs)}"
    return Result(work, duration(ours), against, f"{theirs / ours:.3g}x as fast", target, met)


def at_most(work: str, ours: float, other: str, theirs: float, times: float) -> Result:
    """Ours is to take at most `times` as long."""
    ratio = ours / theirs
    return Result(
        work, duration(ours), f"{other}: {duration(theirs)}", f"{ratio:.3g}x the time",
        f"at most {times:g}x", ratio <= times,
    )


def within(work: str, used: int, megabytes: int) -> Result:
    return Result(work, size(used), "", "", f"under {megabytes} MB", used < megabytes * 2**20)


def same(what: str, ours: float, theirs: float, tolerance: float = 0) -> None:
    """A ratio means nothing unless both sides did the same work."""
    if not ours or abs(ours - theirs) > tolerance * theirs:
        raise Failure(f"the two sides differ: {ours:,} {what} against {theirs:,}")
