/* All that a diagnosis knows of a machine. It comes from the machine itself, from copies of its
 * /sys and /proc, or from a pack, and every answer is remembered so that it can be packed.
 *
 * Paths are named as on the machine ("/sys/..."), and are given as printf formats. Whatever is
 * returned stays with the evidence, and NULL means that it is not there. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/memory.h"

struct ht_evidence;

/* With neither copy, this machine. `sysfs` may also be a pack. */
struct ht_evidence *ht_evidence_open(const char *sysfs, const char *procfs, struct ht_error *err);
void ht_evidence_free(struct ht_evidence *evidence);
HT_DEFINE_AUTO(struct ht_evidence, ht_evidence_free)

/* Writes a pack: one JSON object with the answers so far. */
bool ht_evidence_save(const struct ht_evidence *evidence, const char *path, struct ht_error *err);

/* Whether /sys is the machine's own, or was when it was packed. What a copy lacks may be there. */
bool ht_evidence_is_whole(const struct ht_evidence *evidence);

/* Without the white space around it. */
const char *ht_evidence_text(struct ht_evidence *evidence, const char *path, ...) HT_PRINTF(2, 3);
/* A decimal or 0x number, or `otherwise`. */
int64_t ht_evidence_number(struct ht_evidence *evidence, int64_t otherwise, const char *path, ...)
    HT_PRINTF(3, 4);
/* Followed by a zero byte that is not counted. */
struct ht_bytes ht_evidence_bytes(struct ht_evidence *evidence, const char *path, ...)
    HT_PRINTF(2, 3);
/* The names in a folder, in natural order, up to a NULL. */
const char *const *ht_evidence_list(struct ht_evidence *evidence, const char *path, ...)
    HT_PRINTF(2, 3);
/* The path with all links resolved. */
const char *ht_evidence_resolve(struct ht_evidence *evidence, const char *path, ...)
    HT_PRINTF(2, 3);
/* The rest of the first line of a file that starts with `name`, after any colon and spaces. */
const char *ht_evidence_field(struct ht_evidence *evidence, const char *path, const char *name);
/* 'y', 'm' or 'n' for an option such as "CONFIG_CORESIGHT"; 0 without the kernel's config. */
char ht_evidence_config(struct ht_evidence *evidence, const char *option);

/* Walks a list that may be NULL. */
#define HT_EACH_NAME(name, list)                                                             \
    for (const char *const *name##_at = (list), *(name); name##_at && ((name) = *name##_at); \
         name##_at++)
