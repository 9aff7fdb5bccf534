/* An architecture's table of operations for decoding. */
#pragma once

#include <stdio.h>

#include "common/capture/input.h"
#include "common/flow/walker.h"

struct ht_capture;
struct ht_recording_facts;

/* An architecture's own structure for a capture's trace starts with this. */
struct ht_trace {
    const char *protocol; /* for people, such as "ETMv4" */
    uint64_t bytes;
    /* A source is a buffer or ring that is cut from start to end. It may hold several streams. */
    size_t sources;
    bool timed;    /* it was recorded with timestamps */
    bool in_ticks; /* which cannot be turned into nanoseconds */
    /* It can hold power events. A frequency is a ratio to `bus_khz`, and `nominal_ratio` is the
     * highest without turbo; either is 0 where unknown. */
    bool reports_power;
    uint32_t bus_khz;
    uint32_t nominal_ratio;
};

enum ht_engine_kind {
    HT_ENGINE_TUNED,
    HT_ENGINE_REFERENCE,
};
enum {
    HT_ENGINE_KINDS = HT_ENGINE_REFERENCE + 1
};

struct ht_engine_ops {
    /* One for each block table, used by one thread. */
    void *(*create)(const struct ht_trace *trace, struct ht_walker *walker, struct ht_error *err);
    /* Trouble in the trace is a gap, never a failure. The tuned engine alone may return false, at
     * any point: the segment holds something that it does not cover. What it has made until then
     * stands, and the reference engine does the rest. */
    bool (*decode)(void *engine, const struct ht_segment *segment);
    void (*destroy)(void *engine);
};

struct ht_decode_arch {
    const char *name;
    const char *default_itrace; /* what perf script shows of such trace, as --itrace */
    uint16_t elf_machine;
    uint16_t narrow_elf_machine; /* of its 32-bit programs */

    /* Whether this is its kind of input. With `facts` NULL that is a bare dump or a folder of its
     * own; otherwise it is the trace in that recording. */
    bool (*claims)(const struct ht_input *input, const struct ht_recording_facts *facts);
    /* May add bare spaces to the capture's history. The capture outlives the trace. */
    struct ht_trace *(*open)(struct ht_capture *capture, struct ht_error *err);
    void (*close)(struct ht_trace *trace);
    /* Adds to `err` what else is known of why nothing decoded, such as an unknown trace ID. */
    void (*explain)(const struct ht_trace *trace, struct ht_error *err);

    /* A cutter yields one source's segments, each stream's in order, and NULL at the end. It may
     * pass over those that lie outside `wanted`. One thread at a time calls these, while others
     * decode earlier segments, which may outlive the cutter. */
    void *(*cutter_create)(struct ht_trace *trace, size_t source, struct ht_time_range wanted);
    struct ht_segment *(*cut)(void *cutter);
    void (*cutter_destroy)(void *cutter);
    void (*segment_free)(struct ht_segment *segment);

    struct ht_engine_ops engines[HT_ENGINE_KINDS];

    /* The `packets` view. `count` receives how many there were. */
    bool (*print_packets)(struct ht_trace *trace, FILE *out, uint64_t *count, struct ht_error *err);

    ht_instruction_fn *instruction;
    /* Writes the first instruction of `code` as text. One thread at a time calls it. */
    void (*disassemble)(struct ht_bytes code, uint64_t address, ht_isa isa, char *text,
                        size_t size);
};
