/* The little of an executable that the kernel's loader reads. */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

struct ht_code_segment {
    uint64_t address;
    uint64_t offset;
    uint64_t size;
};

struct ht_program {
    bool is_script;
    uint16_t machine;           /* EM_*; EM_NONE unless it is 64-bit little-endian ELF */
    char interpreter[PATH_MAX]; /* the loader, or what follows #!; may be empty */
    struct ht_code_segment code[16];
    size_t code_count;
};

bool ht_program_read(const char *path, struct ht_program *program, struct ht_error *err);
