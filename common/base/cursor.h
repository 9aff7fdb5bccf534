/* The bounded reader that all binary files are parsed with. A read past the end gives zeros and is
 * remembered, so a parser reads a whole structure and then checks once. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/error.h"

struct ht_cursor {
    struct ht_bytes rest;
    const char *file;  /* borrowed; for messages */
    uint64_t position; /* of `rest` in that file; after an overrun, where that happened */
    bool overrun;
};

static inline struct ht_cursor ht_cursor_over(struct ht_bytes bytes, const char *file,
                                              uint64_t position)
{
    return (struct ht_cursor){.rest = bytes, .file = file, .position = position};
}

/* The next `size` bytes, or none. */
static inline struct ht_bytes ht_read_bytes(struct ht_cursor *cursor, uint64_t size)
{
    if (size > cursor->rest.size) {
        cursor->overrun = true;
        cursor->rest.size = 0;
        return (struct ht_bytes){NULL, 0};
    }
    const struct ht_bytes bytes = {cursor->rest.data, size};
    if (size)
        cursor->rest = (struct ht_bytes){bytes.data + size, cursor->rest.size - size};
    cursor->position += size;
    return bytes;
}

static inline uint8_t ht_read8(struct ht_cursor *cursor)
{
    const struct ht_bytes bytes = ht_read_bytes(cursor, 1);
    return bytes.size ? bytes.data[0] : 0;
}

static inline uint16_t ht_read16(struct ht_cursor *cursor)
{
    const struct ht_bytes bytes = ht_read_bytes(cursor, 2);
    return bytes.size ? ht_load16(bytes.data) : 0;
}

static inline uint32_t ht_read32(struct ht_cursor *cursor)
{
    const struct ht_bytes bytes = ht_read_bytes(cursor, 4);
    return bytes.size ? ht_load32(bytes.data) : 0;
}

static inline uint64_t ht_read64(struct ht_cursor *cursor)
{
    const struct ht_bytes bytes = ht_read_bytes(cursor, 8);
    return bytes.size ? ht_load64(bytes.data) : 0;
}

/* `count` elements of `size` bytes, where the count is not to be trusted. */
struct ht_bytes ht_read_array(struct ht_cursor *cursor, uint64_t count, size_t size);
/* A cursor over the next `size` bytes. */
struct ht_cursor ht_read_part(struct ht_cursor *cursor, uint64_t size);
/* A terminated string, borrowed from the input; "" and an overrun where it has no end. */
const char *ht_read_string(struct ht_cursor *cursor);
/* Fails, naming the file, the position and `what`, if a read ran past the end. */
bool ht_cursor_check(const struct ht_cursor *cursor, const char *what, struct ht_error *err);
