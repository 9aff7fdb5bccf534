"""Write the file that stands for the page through which arm64 signal handlers return.

The kernel keeps that code in the vdso. qemu 7.2 puts it in anonymous memory, which no decoder
could read, so recordings name this file instead. It is put together here because the recorder's
build needs no arm64 assembler.
"""

import hashlib
import struct
import sys
from pathlib import Path

TEXT = 0x1000
CODE = struct.pack("<II", 0xD2801168, 0xD4000001)  # mov x8, #__NR_rt_sigreturn; svc #0
NAMES = b"\0.note.gnu.build-id\0.text\0.symtab\0.strtab\0__kernel_rt_sigreturn\0"
EHDR, PHDR, SHDR, SYM = "<16sHHIQQQIHHHHHH", "<IIQQQQQQ", "<IIQQQQIIQQ", "<IBBHQQ"
ET_DYN, EM_AARCH64, PT_LOAD, PT_NOTE, PF_R, PF_RX = 3, 183, 1, 4, 4, 5
SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_NOTE, SHF_ALLOC, SHF_CODE = 1, 2, 3, 7, 2, 6
NT_GNU_BUILD_ID, GLOBAL_FUNCTION = 3, 0x12
NOTE, SYMTAB, STRTAB, SECTIONS = 0x100, 0x200, 0x300, 0x400


def image() -> bytes:
    note = struct.pack("<III4s20s", 4, 20, NT_GNU_BUILD_ID, b"GNU", hashlib.sha1(CODE).digest())
    function = struct.pack(SYM, NAMES.index(b"__kernel"), GLOBAL_FUNCTION, 0, 2, TEXT, len(CODE))
    symbols = bytes(len(function)) + function
    segments = [
        (PT_LOAD, PF_RX, 0, 0, 0, TEXT + len(CODE), TEXT + len(CODE), TEXT),
        (PT_NOTE, PF_R, NOTE, NOTE, NOTE, len(note), len(note), 4),
    ]
    sections = [
        (0,) * 10,
        (NAMES.index(b".note"), SHT_NOTE, SHF_ALLOC, NOTE, NOTE, len(note), 0, 0, 4, 0),
        (NAMES.index(b".text"), SHT_PROGBITS, SHF_CODE, TEXT, TEXT, len(CODE), 0, 0, 4, 0),
        (NAMES.index(b".symtab"), SHT_SYMTAB, 0, 0, SYMTAB, len(symbols), 4, 1, 8, len(function)),
        (NAMES.index(b".strtab"), SHT_STRTAB, 0, 0, STRTAB, len(NAMES), 0, 0, 1, 0),
    ]
    header_size = struct.calcsize(EHDR)
    header = struct.pack(
        EHDR, b"\x7fELF\2\1\1", ET_DYN, EM_AARCH64, 1, 0, header_size, SECTIONS, 0, header_size,
        struct.calcsize(PHDR), len(segments), struct.calcsize(SHDR), len(sections), 4,
    )
    parts = {
        0: header + b"".join(struct.pack(PHDR, *segment) for segment in segments),
        NOTE: note,
        SYMTAB: symbols,
        STRTAB: NAMES,
        SECTIONS: b"".join(struct.pack(SHDR, *section) for section in sections),
        TEXT: CODE,
    }
    whole = b""
    for offset, part in parts.items():
        whole = whole.ljust(offset, b"\0") + part
    return whole


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(image())
