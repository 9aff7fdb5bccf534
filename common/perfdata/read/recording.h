/* A perf.data file or stream after the first pass, which reads the sideband and skips the trace.
 * All that these functions return is borrowed from the recording; "vector" means stb_ds. */
#pragma once

#include <linux/perf_event.h>

#include "common/process/history.h"

struct ht_recording;

struct ht_recorded_event {
    struct perf_event_attr attr;
    const char *name; /* printable */
};

/* Trace bytes that one AUX record describes, or a whole AUXTRACE payload where none does. */
struct ht_aux_chunk {
    struct ht_bytes data; /* empty where a record only reports a loss */
    uint64_t file_position;
    uint64_t aux_offset; /* of `data` in its ring's endless stream */
    uint64_t flags;      /* PERF_AUX_FLAG_* */
    uint64_t start_time; /* the trace is no older than this; 0 where unknown */
    uint64_t end_time;   /* and no newer than this; UINT64_MAX where unknown */
    uint64_t reference;  /* of the AUXTRACE record */
    /* A per-thread ring's thread, or the one that ran when the AUX record was written. */
    struct ht_thread thread;
    int32_t cpu; /* of the AUX record, even in a per-thread ring, or HT_UNKNOWN_ID */
    /* It follows the ring's previous chunk with no byte missing. Bytes that overlapping snapshots
     * share appear only once. */
    bool continues;
    bool cut_short; /* the file ends or is damaged inside it */
};

/* One AUX ring, or the trace inside the samples of one CPU or thread. */
struct ht_aux_ring {
    int32_t cpu; /* HT_UNKNOWN_ID in a per-thread ring */
    struct ht_thread thread;
    bool from_samples;
    struct ht_aux_chunk *chunks; /* a vector, oldest first */
};

struct ht_aux_hw_id {
    uint64_t payload;
    int32_t cpu;
    int32_t tid;
};

struct ht_recording_facts {
    const char *arch;                 /* as uname gives it, or NULL */
    const char *cpuid;                /* the CPUID feature, or NULL */
    struct ht_recorded_event *events; /* a vector */
    uint32_t auxtrace_type;           /* of AUXTRACE_INFO; 0 where there is none */
    struct ht_bytes auxtrace_info;    /* what follows its 16-byte start */
    struct ht_aux_ring *rings;        /* a vector */
    struct ht_aux_hw_id *hw_ids;      /* a vector */
    uint64_t samples;
    uint64_t lost_samples;
    uint64_t lost_records;
    bool has_switches;
    bool emulated;
    bool cut_short; /* the file ends early, or was never closed */
};

/* One SAMPLE record. What its event did not ask for is 0, empty or HT_UNKNOWN_ID. */
struct ht_sample {
    const struct ht_recorded_event *event;
    struct ht_thread thread;
    int32_t cpu;
    uint16_t misc; /* PERF_RECORD_MISC_* */
    uint64_t time;
    uint64_t ip;
    uint64_t address;
    uint64_t period;
    uint64_t weight;
    uint64_t data_source;
    struct ht_bytes callchain; /* u64 addresses and PERF_CONTEXT_* marks */
    struct ht_bytes branches;  /* u64 from, to and flags; newest first */
    struct ht_bytes user_registers;
    struct ht_bytes user_stack;
    struct ht_bytes raw;
    struct ht_bytes aux;
};

/* `path` is a file, a folder, or "-". The sideband goes into `history` and `images`, which must
 * outlive every use of the recording. Damage is a warning as long as anything can be read. */
struct ht_recording *ht_recording_open(const char *path, struct ht_history *history,
                                       struct ht_images *images, struct ht_notices *notices,
                                       struct ht_error *err);
void ht_recording_close(struct ht_recording *recording);
const struct ht_recording_facts *ht_recording_facts(const struct ht_recording *recording);

/* Samples are numbered in time order, from 0 to facts->samples. */
void ht_recording_sample(const struct ht_recording *recording, uint64_t number,
                         struct ht_sample *sample);

/* By TIME_CONV, or else by the recorder's clock pairs. False where the recording has neither. */
bool ht_recording_time_from_counter(const struct ht_recording *recording, uint64_t counter,
                                    uint64_t *nanoseconds);
bool ht_recording_time_to_counter(const struct ht_recording *recording, uint64_t nanoseconds,
                                  uint64_t *counter);
