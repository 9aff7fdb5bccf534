/* The start of a perf.data file, and the sections that it points to. */
#pragma once

#include "common/perfdata/read/reader.h"

/* Fails, saying what the input is instead, unless its first 16 bytes are those of a recording. */
bool ht_header_check(const char *name, struct ht_bytes start, struct ht_error *err);

/* These take bytes that have passed that check. */
static inline bool ht_header_is_pipe(struct ht_bytes start)
{
    return ht_load64(start.data + sizeof(uint64_t)) == HT_PERF_PIPE_HEADER_SIZE;
}

/* Reads the events and features of a whole file, and finds its records. */
bool ht_header_read(struct ht_recording *recording, struct ht_bytes file, struct ht_error *err);
