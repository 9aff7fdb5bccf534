"""What probes are checked for alike on the host and in guests."""

from pathlib import Path

from tests.common.symbols.inspection import in_order, stacks
from tests.support.emulated import build

PROGRAMS = Path(__file__).parent / "programs"
INET_PTON = "probe:libc.so.6:inet_pton/call-graph=dwarf,max-stack=8/"


def resolver(arch: str) -> Path:
    return build(arch, PROGRAMS / "resolver.c")


def check_resolver(recording: Path) -> None:
    first, child, thread, handler = stacks(recording)
    assert in_order(["inet_pton", "getaddrinfo", "main"], first.functions)
    assert in_order(["inet_pton", "getaddrinfo", "in_child", "main"], child.functions)
    assert in_order(["inet_pton", "getaddrinfo", "in_thread"], thread.functions)
    assert in_order(["inet_pton", "getaddrinfo", "in_handler", "main"], handler.functions)
    assert first.pid == first.tid == thread.pid != thread.tid and child.pid != first.pid
    assert all(len(stack.functions) <= 8 for stack in (first, child, thread))
