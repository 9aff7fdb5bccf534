"""Code that was there before the recorder: a process's under a filter, and the kernel's own."""

import re
import struct
from pathlib import Path

from tests.guest.guest import Guest, on
from tests.guest.kernel import ALL, AMD64
from tests.guest.recording import check_both, until
from tests.support.programs import DECODE, run

PT_LOAD = 1


@on(*ALL)
def test_a_whole_file_is_filtered_in_a_running_process(guest: Guest) -> None:
    """On amd64 the file's first mapping holds no code, and the kernel would choose that."""
    guest.run(f"""
        workload say=up await=go first=500 plugin=9 & target=$!
        {until("up")}
        {guest.recorder} --filter 'filter *' -p $target sh -c 'touch go; {until("never")}'
    """)
    check_both(guest, "first")


def bytes_at(core: bytes, address: int) -> bytes:
    (table,), (count,) = struct.unpack_from("<Q", core, 32), struct.unpack_from("<H", core, 56)
    for kind, offset, start, size in struct.iter_unpack(
        "<I4xQQ8xQ16x", core[table:table + 56 * count]
    ):
        if kind == PT_LOAD and start <= address < start + size:
            return core[offset + address - start:offset + size][:256]
    return b""


@on(AMD64)
def test_kcore_holds_bpf_programs_and_trampolines(guest: Guest) -> None:
    loader = guest.folder / "bpf_program"
    run(f"{guest.kernel.triplet}-gcc", Path(__file__).with_name("bpf_program.c"), "-o", loader)
    guest.put(loader)
    guest.run(f"""
        ln -s /sys/kernel/tracing trace
        trap 'echo 0 >trace/events/kprobes/enable; echo >trace/kprobe_events' EXIT
        echo 'p:held request_resource' >trace/kprobe_events; echo 1 >trace/events/kprobes/enable
        ./bpf_program {guest.recorder} -e cpu-clock --kcore true
    """)
    recording, folder = guest.get("perf.data"), guest.folder / "extracted"
    run(DECODE, "extract", "-o", folder, recording)
    core, symbols = next(folder.rglob("kcore")).read_bytes(), next(folder.rglob("kallsyms"))
    generated = re.findall(r"(\w+) \w (\S+)\t\[(?:bpf|__builtin__\w+)\]", symbols.read_text())
    code = {name: bytes_at(core, int(address, 16)) for address, name in generated}
    (program,) = (text for name, text in code.items() if name.endswith("_marked"))
    assert b"\xb8\xed\x5e\0\0" in program  # MOV EAX, 0x5eed
    assert len(code) > 1 and all(code.values()), generated
    listed = run("perf", "report", "-D", "-i", recording).stdout
    assert all(f"name {name}" in listed for name in code)
