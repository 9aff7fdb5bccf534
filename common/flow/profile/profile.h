/* A profile: what any number of recordings counted, with no order and no addresses. Code is named
 * by its binary's build ID and an offset. Each value is a sum, a least or a greatest, so merging
 * gives the same result in any order and grouping. */
#pragma once

#include "common/flow/flow.h"
#include "common/flow/stack/call_tree.h"

enum ht_table {
    HT_TABLE_BINARIES,  /* row 0 stands for none */
    HT_TABLE_FUNCTIONS, /* a row's number is the function's, from HT_NO_FUNCTION on */
    HT_TABLE_COUNTERS,
    HT_TABLE_THREADS,
    HT_TABLE_DURATIONS,
    HT_TABLE_SPILLS,
    HT_TABLE_BLOCKS,
    HT_TABLE_SAMPLED_BLOCKS, /* between the entries of branch stacks */
    HT_TABLE_EDGES,
    HT_TABLE_SAMPLES,
    HT_TABLE_ACCESSES,
};

enum ht_counter {
    HT_COUNTER_RECORDINGS,
    HT_COUNTER_EMULATED,
    HT_COUNTER_INSTRUCTIONS,
    HT_COUNTER_UNKNOWN_PATH,
    HT_COUNTER_LOST_SAMPLES,
    HT_COUNTER_LOST_RECORDS,
    HT_COUNTER_STATISTICAL, /* recordings whose trace is only a sample of the run */
    HT_COUNTER_SAMPLES,     /* this and the next two are kept for each event */
    HT_COUNTER_PERIOD,
    HT_COUNTER_UNFINISHED_STACKS,
    HT_COUNTER_CLOCKS = 16, /* + ht_time_quality: recordings whose trace has that time */
    HT_COUNTER_GAPS = 32,   /* + ht_gap */
};

enum {
    HT_TABLES = HT_TABLE_ACCESSES + 1,
    HT_ROW_KEYS = 5,
    HT_ROW_VALUES = 5,
    HT_PROFILE_MOST_ITEMS = 4 << 20, /* strings, rows and nodes: about 100 bytes each in memory */
    HT_NO_STRING = 0,                /* "" */
    HT_TRACE_EVENT = HT_NO_STRING,
};

/* A row of any table. Strings, binaries and functions are given by their numbers in the profile. */
struct ht_row {
    union ht_row_key {
        uint64_t words[HT_ROW_KEYS];
        struct {
            uint64_t build_id, content_hash, path; /* only the first of them that it has */
        } binary;
        struct {
            uint64_t binary, offset;
        } function;
        struct {
            uint64_t event, which;
        } counter;
        struct {
            uint64_t event, pid, tid, comm;
        } thread;
        struct {
            uint64_t function, unit, bucket;
        } duration;
        /* Instructions of `to` in blocks that start in `from`, which a call tree gives to that. */
        struct {
            uint64_t from, to;
        } spill;
        struct {
            uint64_t binary, offset, size, isa;
        } block;
        /* A branch that was taken; returns are left out. */
        struct {
            uint64_t from_binary, from, to_binary, to;
        } edge;
        /* Only HT_TABLE_ACCESSES has `data` and `level`. */
        struct {
            uint64_t event, function, offset, data, level;
        } sample;
    } key;
    union ht_row_value {
        uint64_t words[HT_ROW_VALUES];
        uint64_t count;
        struct {
            uint64_t name, machine;
        } binary;
        struct {
            uint64_t name, size;
        } function;
        struct {
            uint64_t calls, least, most;
        } duration;
        struct {
            uint64_t passes, taken, instructions, last_size, conditional;
        } block;
        struct {
            uint64_t count, mispredicted, call;
        } edge;
        /* The weight is a period, or in HT_TABLE_ACCESSES a latency. Threads have these too. */
        struct {
            uint64_t count, weight;
        } sample;
    } value;
};

/* One letter a word. Keys: n a number, s a string, b a binary, f a function. Values: + a sum, < the
 * least, > the greatest, s the string that sorts first, unless it is empty. */
struct ht_columns {
    const char *keys;
    const char *values;
};
extern const struct ht_columns ht_table_columns[HT_TABLES];

struct ht_event_tree {
    uint64_t key; /* the event's name, or HT_TRACE_EVENT */
    struct ht_call_tree value;
};

struct ht_profile {
    struct {
        char *key; /* printable */
        bool value;
    } * strings;
    struct ht_row *tables[HT_TABLES]; /* hash tables, whose rows keep their numbers */
    struct ht_event_tree *trees;      /* a hash table */
    /* A vector, by binary: borrowed images that have code, or NULL. Whoever sets one keeps it open.
     */
    struct ht_image **images;
};

struct ht_profile *ht_profile_new(void);
void ht_profile_free(struct ht_profile *profile);
HT_DEFINE_AUTO(struct ht_profile, ht_profile_free)

/* The number of a printable string. */
uint64_t ht_profile_intern(struct ht_profile *profile, const char *text);

static inline const char *ht_profile_text(const struct ht_profile *profile, uint64_t string)
{
    return profile->strings[string].key;
}

/* Merges a row into its table, and returns its number there. */
uint32_t ht_profile_add(struct ht_profile *profile, enum ht_table table, union ht_row_key key,
                        union ht_row_value value);
void ht_profile_count(struct ht_profile *profile, uint64_t event, unsigned counter, uint64_t count);
uint64_t ht_profile_counter(struct ht_profile *profile, uint64_t event, unsigned counter);

/* Valid until the tree of another event is first asked for. */
struct ht_call_tree *ht_profile_tree(struct ht_profile *profile, uint64_t event);
/* The nodes of all its trees. */
size_t ht_profile_paths(const struct ht_profile *profile);
/* HT_TRACE_EVENT if there is trace, then the sampled events by name: a vector for the caller to
 * free. */
uint64_t *ht_profile_events(struct ht_profile *profile);
/* The time that the trace of all its recordings has in common. */
enum ht_time_quality ht_profile_clock(struct ht_profile *profile);

const char *ht_profile_binary_name(const struct ht_profile *profile, uint64_t binary);
/* For the caller to free. */
char *ht_profile_function_name(const struct ht_profile *profile, uint64_t function);
/* What to look for a binary's file by. The path is borrowed from the profile. */
struct ht_image_identity ht_profile_identity(const struct ht_profile *profile, uint64_t binary);
