/* Warnings: what the user must know although the work goes on. Any thread may add one, and each
 * text is passed on once. */
#pragma once

#include "common/base/memory.h"

struct ht_notices;

/* The text is borrowed for the call, and holds no control character but newlines. */
typedef void ht_notice_fn(void *context, const char *text);

/* `show` may be NULL. It is called by one thread at a time. */
struct ht_notices *ht_notices_new(ht_notice_fn *show, void *context);
void ht_notices_free(struct ht_notices *notices);
HT_DEFINE_AUTO(struct ht_notices, ht_notices_free)

void ht_warn(struct ht_notices *notices, const char *format, ...) HT_PRINTF(2, 3);

/* The texts so far, sorted. The caller frees the vector, and the texts stay with `notices`. */
const char **ht_notices_list(struct ht_notices *notices);
