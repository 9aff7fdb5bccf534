/* The calling thread's end of the channel. It waits while the recorder is behind, and throws its
 * words away once the recorder has gone. */
#pragma once

#include "common/emulate/channel.h"

struct ht_stream {
    struct ht_lane *lane;
    uint32_t *words;
    uint64_t head;
    uint64_t limit; /* how far `head` may go before the recorder is told */
};

extern struct ht_channel *ht_plugin_channel;
extern _Thread_local struct ht_stream ht_stream __attribute__((tls_model("initial-exec")));

/* Takes a new lane, and begins it with `first`. A thread that writes without one gets one. */
void ht_stream_open(struct ht_report first);
void ht_stream_make_room(void);

static inline void ht_stream_begin_block(uint32_t step)
{
    if (HT_UNLIKELY(ht_stream.head == ht_stream.limit))
        ht_stream_make_room();
    ht_stream.words[ht_stream.head++ % HT_LANE_WORDS] = step;
    atomic_store_explicit(&ht_stream.lane->head, ht_stream.head, memory_order_release);
}

static inline void ht_stream_reach(uint32_t step)
{
    ht_stream.words[(ht_stream.head - 1) % HT_LANE_WORDS] = step;
}

/* `text` may be NULL. */
void ht_stream_report(struct ht_report report, const char *text);
/* Puts what this process's other threads have run so far before whatever is reported next. */
void ht_stream_note_siblings(void);
