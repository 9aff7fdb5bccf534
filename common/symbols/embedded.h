/* The files that a recording carries. They are all added first, and then any thread may open them.
 */
#pragma once

#include "common/symbols/elf_file.h"

struct ht_embedded;

struct ht_embedded *ht_embedded_new(void);
void ht_embedded_free(struct ht_embedded *embedded);

void ht_embedded_add(struct ht_embedded *embedded, const struct ht_image_identity *identity,
                     struct ht_bytes packed, uint64_t size);
/* Unpacks a file, for the caller to close. NULL where there is none, or, with a warning, where it
 * is damaged or past the limit. */
struct ht_elf *ht_embedded_open(struct ht_embedded *embedded,
                                const struct ht_image_identity *identity,
                                struct ht_notices *notices);
