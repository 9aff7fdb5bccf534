/* The arguments that the peers share. These exit on failure. */
#pragma once

#include "common/base/bytes.h"

struct image {
    const char *path;
    uint64_t offset;
    uint64_t size;
    uint64_t address;
};

/* From FILE:OFFSET:SIZE@ADDRESS, which is cut up in place. */
struct image parse_image(char *text);
uint64_t parse_number(const char *text);
/* Until the process ends. */
struct ht_bytes map_file(const char *path);
