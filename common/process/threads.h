/* Who each thread ID was, and which thread each CPU ran, over time. The history's other half; its
 * header describes these operations. */
#pragma once

#include "common/process/history.h"

struct ht_threads;

struct ht_threads *ht_threads_new(void);
void ht_threads_free(struct ht_threads *threads);

void ht_threads_see(struct ht_threads *threads, uint64_t time, struct ht_thread thread);
void ht_threads_fork(struct ht_threads *threads, uint64_t time, struct ht_thread parent,
                     struct ht_thread child);
void ht_threads_name(struct ht_threads *threads, uint64_t time, struct ht_thread thread,
                     const char *comm);
void ht_threads_switch(struct ht_threads *threads, uint64_t time, int32_t cpu,
                       struct ht_thread next);

int32_t ht_threads_pid(const struct ht_threads *threads, int32_t tid, uint64_t time);
const char *ht_threads_comm(const struct ht_threads *threads, int32_t tid, uint64_t time);
struct ht_thread ht_threads_running(const struct ht_threads *threads, int32_t cpu, uint64_t time,
                                    uint64_t *until);
