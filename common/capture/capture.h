/* An opened input of any kind: its trace, its sideband and its code. It owns all that it points to,
 * but for the notices and the architecture's table. */
#pragma once

#include "common/capture/arch.h"
#include "common/perfdata/read/recording.h"

struct ht_capture {
    struct ht_input input;
    const struct ht_decode_arch *const *architectures;
    struct ht_notices *notices;
    struct ht_images *images;
    struct ht_history *history;
    /* What --image and --image-list place. */
    struct ht_space given_space;
    /* Both NULL for a snapshot or a bare dump. */
    struct ht_recording *recording;
    const struct ht_recording_facts *facts;
    /* The whole of a bare dump. */
    struct ht_bytes raw;
    /* Both NULL where the input holds no trace. */
    const struct ht_decode_arch *arch;
    struct ht_trace *trace;
};

/* `architectures` ends with NULL. */
struct ht_capture *ht_capture_open(const struct ht_input *input,
                                   const struct ht_decode_arch *const *architectures,
                                   struct ht_notices *notices, struct ht_error *err);
/* For live input: replaces its trace and samples with those that arrive within that time. Nothing
 * may be decoding meanwhile. Call it until facts->ended. */
bool ht_capture_advance(struct ht_capture *capture, unsigned milliseconds, struct ht_error *err);
void ht_capture_close(struct ht_capture *capture);
HT_DEFINE_AUTO(struct ht_capture, ht_capture_close)
