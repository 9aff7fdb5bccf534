/* --snapshot-on FUNCTION: notices the first call of a function, through a probe or, without the
 * right to define one, through hardware breakpoints. It opens events of its own, which hold no ring
 * and send SIGURG to the calling thread. That signal is blocked while the trigger is armed. */
#pragma once

#include "common/record/probe/probe.h"

struct ht_trigger;

/* `function` is as in a probe. Without FILE: it is looked for in the workload's program, and then
 * in the libraries that this needs. It only reads files. */
struct ht_trigger *ht_trigger_resolve(const char *function, const struct ht_probe_context *context,
                                      struct ht_error *err);
const struct ht_probe *ht_trigger_probe(const struct ht_trigger *trigger);

/* Watches a vector of threads and those that they start, or, if it is NULL, all on a vector of
 * CPUs. With `before_exec`, the one thread is a child that has yet to be released. */
bool ht_trigger_arm(struct ht_trigger *trigger, const pid_t *tids, const int *cpus,
                    bool before_exec, struct ht_error *err);
/* Called straight after releasing that child. */
bool ht_trigger_follow_exec(struct ht_trigger *trigger, struct ht_error *err);

/* Becomes readable when ht_trigger_fired should be asked, which is true at most once. */
int ht_trigger_fd(const struct ht_trigger *trigger);
bool ht_trigger_fired(struct ht_trigger *trigger);

void ht_trigger_free(struct ht_trigger *trigger);
HT_DEFINE_AUTO(struct ht_trigger, ht_trigger_free)
