#pragma once

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A borrowed run of bytes. */
struct ht_bytes {
    const uint8_t *data;
    size_t size;
};

/* As much of [offset, offset + size) as `bytes` holds. */
static inline struct ht_bytes ht_bytes_slice(struct ht_bytes bytes, uint64_t offset, uint64_t size)
{
    if (offset >= bytes.size)
        return (struct ht_bytes){NULL, 0};
    const size_t left = bytes.size - offset;
    return (struct ht_bytes){bytes.data + offset, size < left ? size : left};
}

/* Unaligned little-endian loads, for hot loops that have checked their bounds. */
static inline uint16_t ht_load16(const uint8_t *at)
{
    uint16_t value;
    memcpy(&value, at, sizeof(value));
    return le16toh(value);
}

static inline uint32_t ht_load32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof(value));
    return le32toh(value);
}

static inline uint64_t ht_load64(const uint8_t *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof(value));
    return le64toh(value);
}

/* Bits high:low of a value, numbered as specifications do. */
static inline uint64_t ht_bits(uint64_t value, unsigned high, unsigned low)
{
    return (value >> low) & (UINT64_MAX >> (63 - (high - low)));
}

static inline int64_t ht_sign_extend(uint64_t value, unsigned width)
{
    return (int64_t)(value << (64 - width)) >> (64 - width);
}
