/* Code that a recording carries. The feature section HT_FEATURE_EMBEDDED is a start and then
 * entries up to its end. A small entry may also come as an addition. See docs/file-format.md. */
#pragma once

#include "common/base/cursor.h"
#include "common/symbols/image.h"

/* No entry unpacks to more than this. */
#define HT_EMBEDDED_SIZE_LIMIT (UINT64_C(2) << 30)

enum ht_embedded_kind {
    HT_EMBEDDED_FILE = 1,        /* a file that was mapped executable, or [vdso] */
    HT_EMBEDDED_KERNEL_TEXT = 2, /* bare live bytes at `address`; `path` is that of their mapping */
    HT_EMBEDDED_KALLSYMS = 3,    /* the text of /proc/kallsyms */
    HT_EMBEDDED_MODULES = 4,     /* the text of /proc/modules */
    HT_EMBEDDED_JITDUMP = 5,     /* jit-PID.dump, of process `pid` */
    HT_EMBEDDED_PERF_MAP = 6,    /* /tmp/perf-PID.map, of process `pid` */
};

/* After reading, its pointers are borrowed from the input. */
struct ht_embedded {
    uint32_t kind; /* a reader skips those that it does not know */
    int32_t pid;   /* as the recording's records number it; 0 where it does not apply */
    struct ht_image_identity identity;
    uint64_t address;
    uint64_t size;          /* unpacked */
    const char *left_out;   /* why there are no bytes, or NULL */
    struct ht_bytes packed; /* one zstd frame */
};

/* These append to a byte vector. An entry's `packed.size` bytes follow its head. */
void ht_embedded_put_start(uint8_t **out);
void ht_embedded_put_head(uint8_t **out, const struct ht_embedded *entry);

/* Fails where the section is not ours, or is of a later version. */
bool ht_embedded_read_start(struct ht_cursor *section, struct ht_error *err);
/* Call it while section->rest is not empty. */
bool ht_embedded_read(struct ht_cursor *section, struct ht_embedded *entry, struct ht_error *err);
/* entry->size bytes and a terminator, for the caller to free, or NULL. Memory is taken only as real
 * bytes come out. */
uint8_t *ht_embedded_unpack(const struct ht_embedded *entry, struct ht_error *err);

/* A file's identity, as additions hold it too. */
void ht_identity_put(uint8_t **out, const struct ht_image_identity *identity);
struct ht_image_identity ht_identity_read(struct ht_cursor *cursor);
