/* All of a job's recordings and profiles, merged into one profile. */
#pragma once

#include "common/flow/profile/binary_counts.h"
#include "common/flow/profile/gather.h"
#include "tools/decode/view.h"

/* Starts zeroed. */
struct inputs {
    struct job *job;
    struct ht_profile *profile;
    /* A vector of those that stay open: the only one, or each that has code which none before it
     * had. */
    struct ht_capture **captures;
    struct ht_images *images; /* for the binaries that no capture has */
};

/* `parts` is of ht_gather_part. */
bool inputs_load(struct inputs *inputs, struct job *job, unsigned parts, struct ht_error *err);
void inputs_release(struct inputs *inputs);
#define AUTO_INPUTS __attribute__((cleanup(inputs_release)))

/* A binary's image, which may have a problem instead of code. */
struct ht_image *inputs_image(struct inputs *inputs, uint64_t binary);
/* Sets counts->image and counts->arch. */
bool inputs_find_code(struct inputs *inputs, struct ht_binary_counts *counts, struct ht_error *err);

/* What a reader must know to trust the figures, a sentence each: emulation, gaps and lost samples.
 * A vector, which the caller frees with losses_free. */
char **inputs_caveats(struct inputs *inputs);
#define EMULATED_CAVEAT "Emulated: the path is the program's own, but its times are not"

/* What the times of a trace are, for people. */
const char *clock_description(enum ht_time_quality clock);
