#include "common/base/cursor.h"

#include <inttypes.h>

struct ht_bytes ht_read_array(struct ht_cursor *cursor, uint64_t count, size_t size)
{
    uint64_t total;

    return ht_read_bytes(cursor, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

struct ht_cursor ht_read_part(struct ht_cursor *cursor, uint64_t size)
{
    struct ht_cursor part = *cursor;

    part.rest = ht_read_bytes(cursor, size);
    part.overrun = cursor->overrun;
    return part;
}

const char *ht_read_string(struct ht_cursor *cursor)
{
    const struct ht_bytes rest = cursor->rest;
    const size_t length = rest.size ? strnlen((const char *)rest.data, rest.size) : 0;

    return ht_read_bytes(cursor, length + 1).size ? (const char *)rest.data : "";
}

bool ht_cursor_check(const struct ht_cursor *cursor, const char *what, struct ht_error *err)
{
    return !cursor->overrun || ht_fail(err, "%s: %s is cut short at byte %" PRIu64, cursor->file,
                                       what, cursor->position);
}
