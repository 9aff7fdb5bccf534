"""Ways to damage a 64-bit little-endian ELF file."""

import struct
from typing import Callable

E_SHOFF, E_SHNUM, E_SHSTRNDX = 0x28, 0x3C, 0x3E
SH_NAME, SH_TYPE, SH_OFFSET, SH_SIZE, SH_LINK = 0, 4, 24, 32, 40
SHT_PROGBITS, SHT_STRTAB = 1, 3

Damage = Callable[[bytearray], None]


def read(file: bytearray, kind: str, at: int) -> int:
    return int(struct.unpack_from(f"<{kind}", file, at)[0])


def section_headers(file: bytearray) -> list[int]:
    return [read(file, "Q", E_SHOFF) + 64 * index for index in range(read(file, "H", E_SHNUM))]


def section(file: bytearray, name: str) -> int:
    headers = section_headers(file)
    strings = read(file, "Q", headers[read(file, "H", E_SHSTRNDX)] + SH_OFFSET)
    wanted = f"{name}\0".encode()
    return next(at for at in headers if file.startswith(wanted, strings + read(file, "I", at)))


def names_out_of_range(file: bytearray) -> None:
    for at in section_headers(file):
        struct.pack_into("<I", file, at + SH_NAME, 0x7FFFFFF0)


def shstrndx_out_of_range(file: bytearray) -> None:
    struct.pack_into("<H", file, E_SHSTRNDX, 999)


def shstrndx_of_another_section(file: bytearray) -> None:
    struct.pack_into("<H", file, E_SHSTRNDX, read(file, "H", E_SHSTRNDX) - 1)


def string_tables_of_the_wrong_type(file: bytearray) -> None:
    for at in section_headers(file):
        if read(file, "I", at + SH_TYPE) == SHT_STRTAB:
            struct.pack_into("<I", file, at + SH_TYPE, SHT_PROGBITS)


def symbols_linked_to_nothing(file: bytearray) -> None:
    struct.pack_into("<I", file, section(file, ".symtab") + SH_LINK, 999)


def no_section_headers(file: bytearray) -> None:
    struct.pack_into("<Q", file, E_SHOFF, 0)
    struct.pack_into("<HH", file, E_SHNUM, 0, 0)


def cut_in_the_last_header(file: bytearray) -> None:
    del file[-10:]


def cut_before_the_symbols(file: bytearray) -> None:
    end = read(file, "Q", section(file, ".symtab") + SH_OFFSET)
    del file[end:]


def unterminated_debuglink(file: bytearray) -> None:
    at = section(file, ".gnu_debuglink")
    size = read(file, "Q", at + SH_SIZE)
    struct.pack_into(f"{size}s", file, read(file, "Q", at + SH_OFFSET), b"x" * size)
