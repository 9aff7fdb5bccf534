/* An ELF file, read as far as damage allows. libelf keeps no locks, so one thread at a time uses
 * it; the fields, which never change after opening, may be read by any. */
#pragma once

#include <gelf.h>

#include "common/base/memory.h"
#include "common/symbols/identity.h"
#include "common/symbols/load_segment.h"

struct ht_elf_section {
    GElf_Shdr header;
    const char *name; /* "" where it cannot be read */
};

struct ht_elf {
    char *path;
    struct ht_bytes
        bytes;   /* a private, writable mapping, since libelf repairs and inflates in it */
    Elf *handle; /* NULL where the file is not ELF */
    GElf_Ehdr header;
    struct ht_build_id build_id;
    /* Vectors. An object file has no addresses, so each of its allocated sections is given its
     * offset in the file as one, and a segment of its own. */
    GElf_Phdr *programs;
    struct ht_load_segment *segments;
    struct ht_elf_section *sections;
    const char *damage; /* the first that was seen, for a warning; or NULL */
};

/* Any regular file opens, ELF or not. */
struct ht_elf *ht_elf_open(const char *path, struct ht_error *err);
/* `size` zero bytes in a mapping for ht_elf_adopt, which takes over a file that was put there. */
uint8_t *ht_elf_reserve(size_t size, struct ht_error *err);
struct ht_elf *ht_elf_adopt(const char *name, struct ht_bytes mapping);
void ht_elf_close(struct ht_elf *elf);
HT_DEFINE_AUTO(struct ht_elf, ht_elf_close)

/* The first of this name or type, or NULL. */
const struct ht_elf_section *ht_elf_section_named(const struct ht_elf *elf, const char *name);
const struct ht_elf_section *ht_elf_section_typed(const struct ht_elf *elf, uint32_t type);
const GElf_Phdr *ht_elf_program(const struct ht_elf *elf, uint32_t type);

/* As much as the file holds of a section, or of a segment from a link-time address on. */
struct ht_bytes ht_elf_section_bytes(const struct ht_elf *elf,
                                     const struct ht_elf_section *section);
struct ht_bytes ht_elf_bytes_at(const struct ht_elf *elf, uint64_t address);
/* Part of the file as an array of `type` for the gelf_get functions, or NULL. */
Elf_Data *ht_elf_array(const struct ht_elf *elf, struct ht_bytes part, Elf_Type type);
/* A string of a string table, or NULL where it is out of range or has no end. */
const char *ht_elf_string(struct ht_bytes table, uint64_t offset);
