/* The recorder's end of the channel: it reads every thread's lane, in the order of the notes, and
 * tells the model kernel what happened. */
#pragma once

#include "common/emulate/channel.h"
#include "common/emulate/system.h"

struct ht_follower;

struct ht_follower_options {
    const char *program;     /* what the workload's first process runs */
    const char *vdso;        /* may be NULL */
    const char *dump_folder; /* NULL, or where the true paths go */
};

/* Borrows its arguments, and the strings of the options. */
struct ht_follower *ht_follower_new(struct ht_channel *channel, struct ht_system *kernel,
                                    struct ht_follower_options options);
/* The kernel has no task on a CPU by now. */
void ht_follower_free(struct ht_follower *follower);
HT_DEFINE_AUTO(struct ht_follower, ht_follower_free)

/* Reads what has been noted so far, and all that threads now dead have left. */
bool ht_follower_catch_up(struct ht_follower *follower, struct ht_error *err);
/* Whether the plugin has been heard from. */
bool ht_follower_has_begun(const struct ht_follower *follower);
