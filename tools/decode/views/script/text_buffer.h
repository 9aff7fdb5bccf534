/* Builds a line from pieces. The common ones avoid printf, which would take most of the time. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/containers.h"

/* `line` is a vector, without a terminator. */
static inline void put_bytes(char **line, const void *bytes, size_t size)
{
    if (size)
        memcpy(arraddnptr(*line, size), bytes, size);
}

static inline void put(char **line, const char *text)
{
    put_bytes(line, text, strlen(text));
}

static inline void put_spaces(char **line, size_t count)
{
    if (count)
        memset(arraddnptr(*line, count), ' ', count);
}

/* Right-aligned in `width`, which is at most 20. */
static inline __attribute__((always_inline)) void put_number(char **line, uint64_t value,
                                                             unsigned base, size_t width, char fill)
{
    char digits[20];
    size_t at = sizeof(digits);

    memset(digits, fill, sizeof(digits));
    do
        digits[--at] = "0123456789abcdef"[value % base];
    while (value /= base);
    at = HT_MIN(at, sizeof(digits) - width);
    put_bytes(line, digits + at, sizeof(digits) - at);
}

static inline void put_hex(char **line, uint64_t value, size_t width)
{
    put_number(line, value, 16, width, ' ');
}

static inline void put_decimal(char **line, uint64_t value, size_t width)
{
    put_number(line, value, 10, width, ' ');
}

HT_PRINTF(2, 3) static inline void put_format(char **line, const char *format, ...)
{
    HT_AUTO_FREE char *text = HT_FORMAT_ARGUMENTS(format);

    put(line, text);
}
