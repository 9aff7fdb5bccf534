/* qemu does not tell a plugin of signals. So each block that begins a handler looks for a fresh
 * signal frame, which says where the thread was: the outcome of its last branch. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    HT_HANDLER_BUCKETS = 4096
};

/* Whether an address of that bucket may be a handler. It is tested at run time, as a function can
 * be translated before it becomes one. */
extern atomic_bool ht_handler_buckets[HT_HANDLER_BUCKETS];

static inline uint32_t ht_handler_bucket(uint64_t address)
{
    return (uint32_t)(address * UINT64_C(0x9e3779b97f4a7c15) >> 40) % HT_HANDLER_BUCKETS;
}

void ht_signals_start(void);
void ht_signals_add_handler(uint64_t address);
/* Reports a signal if one brought the calling thread to `address`. */
void ht_signals_check(uint64_t address);
