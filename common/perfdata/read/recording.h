/* A perf.data file or stream after the first pass, which reads the sideband and skips the trace.
 * All that these functions return is borrowed from the recording; "vector" means stb_ds. */
#pragma once

#include "common/perfdata/embedded.h"
#include "common/perfdata/read/record.h"
#include "common/time/conversion.h"
#include "common/time/pairs.h"

struct ht_recording;

struct ht_recorded_event {
    struct perf_event_attr attr; /* what a shorter one lacks is 0 */
    uint64_t config3;            /* which older headers do not have in `attr` */
    const char *name;            /* printable */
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
    /* When to consult the history for trace that has no time of its own: end_time where that is
     * known, and else the AUX record's place among the untimed records. */
    uint64_t sideband_time;
    /* A per-thread ring's thread, or the one that ran when the AUX record was written. */
    struct ht_thread thread;
    int32_t cpu; /* of the AUX record, even in a per-thread ring, or HT_UNKNOWN_ID */
    /* It follows the ring's previous chunk with no byte missing, and that one is not TRUNCATED.
     * Bytes that overlapping snapshots share appear only once. */
    bool continues;
    bool cut_short; /* the file ends or is damaged inside it, or lacks its bytes */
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

struct ht_exec {
    int32_t pid;
    uint64_t time; /* for the history, like the next */
    uint64_t last_mapped;
    /* The code that holds its first instruction: its interpreter's, or else its own. The image is
     * NULL where no mapping follows. */
    struct ht_region loader;
    /* The first of its images that lies where an earlier program of the process had other code. */
    struct ht_image *over_earlier;
};

/* Where one address has held different code, which trace without time cannot tell apart. */
struct ht_code_changes {
    struct ht_exec *execs;         /* a vector, by time */
    struct ht_image *over_earlier; /* the first of theirs, or NULL */
    struct ht_image *over_own;     /* the first image to replace other code within one program */
};

enum ht_time_source {
    HT_TIME_SOURCE_NONE,
    HT_TIME_SOURCE_KERNEL, /* a TIME_CONV record */
    HT_TIME_SOURCE_PAIRS,  /* the recorder's readings of both clocks */
};

/* Its strings are printable. */
struct ht_recording_facts {
    const char *name;     /* of the file, for messages */
    const char *arch;     /* as uname gives it, or NULL */
    const char *cpuid;    /* the CPUID feature, or NULL */
    const char *hostname; /* this and the next three may be NULL too */
    const char *os_release;
    const char *cpu_description;
    const char *recorder;             /* its version, and its name where that is not perf */
    struct ht_recorded_event *events; /* a vector */
    uint32_t auxtrace_type;           /* of AUXTRACE_INFO; 0 where there is none */
    struct ht_bytes auxtrace_info;    /* what follows its 16-byte start */
    struct ht_aux_ring *rings;        /* a vector */
    struct ht_aux_hw_id *hw_ids;      /* a vector */
    struct ht_embedded *embedded;     /* a vector; with what was left out, and why */
    const struct ht_code_changes *code_changes;
    enum ht_time_source time_source;
    struct ht_time_conversion time_conversion;
    struct ht_time_pair *time_pairs; /* a vector */
    /* Of the samples or, where there is trace, of all the kernel's records; 0 without any time. */
    uint64_t first_time;
    uint64_t last_time;
    uint64_t samples;
    uint64_t sideband_records;
    uint64_t lost_samples;
    uint64_t lost_records;
    uint32_t drains_per_second; /* not 0 where the trace is a statistical sample of the run */
    bool has_switches;
    bool cpu_wide_switches; /* of every task on the CPU, as with -a and -C */
    bool untimed_mappings;
    bool emulated;
    bool cut_short; /* the file ends early, or was never closed */
    bool damaged;   /* part of it could not be read */
    bool ended;     /* false only in a live recording of which more may arrive */
};

/* One SAMPLE record. What its event did not ask for is 0, empty or HT_UNKNOWN_ID. */
struct ht_sample {
    const struct ht_recorded_event *event;
    struct ht_thread thread;
    int32_t cpu;
    uint16_t misc; /* PERF_RECORD_MISC_* */
    uint64_t time;
    uint64_t sideband_time; /* for the history: `time`, or its place among the untimed records */
    uint64_t id;
    uint64_t stream_id;
    uint64_t ip;
    uint64_t address;
    uint64_t period; /* the event's fixed period where the sample has none */
    uint64_t weight;
    uint16_t weight2; /* these two are the rest of PERF_SAMPLE_WEIGHT_STRUCT: on x86, */
    uint16_t weight3; /* instruction latency and retire latency */
    uint64_t data_source;
    uint64_t transaction;
    uint64_t physical_address;
    uint64_t cgroup;
    uint64_t data_page_size;
    uint64_t code_page_size;
    uint64_t branch_index; /* the hardware's index of the newest branch, or UINT64_MAX */
    uint64_t user_abi;     /* PERF_SAMPLE_REGS_ABI_* */
    uint64_t interrupt_abi;
    struct ht_bytes counts;         /* PERF_SAMPLE_READ; see ht_sample_count */
    struct ht_bytes callchain;      /* u64 addresses and PERF_CONTEXT_* marks */
    struct ht_bytes branches;       /* u64 from, to and flags; newest first */
    struct ht_bytes user_registers; /* u64 values, in the order of the event's mask */
    struct ht_bytes interrupt_registers;
    struct ht_bytes user_stack; /* only the bytes that are valid */
    struct ht_bytes raw;
    struct ht_bytes aux;
};

struct ht_sample_count {
    uint64_t value;
    uint64_t id;
};

/* One of the counter values that a sample carries; false past the last. */
bool ht_sample_count(const struct ht_sample *sample, size_t index, struct ht_sample_count *count);

/* `path` is a file, a folder, or "-". The sideband goes into `history` and `images`, which must
 * outlive every use of the recording. Damage is a warning as long as anything can be read. */
struct ht_recording *ht_recording_open(const char *path, struct ht_history *history,
                                       struct ht_images *images, struct ht_notices *notices,
                                       struct ht_error *err);
/* The same for a stream that is still being written. It waits only for the first records. The
 * facts' samples, sideband records and chunks are then one batch; the counts of losses are totals.
 */
struct ht_recording *ht_recording_open_live(const char *path, struct ht_history *history,
                                            struct ht_images *images, struct ht_notices *notices,
                                            struct ht_error *err);
/* Reads for `milliseconds` at most, adds to the history, and replaces the batch with the next,
 * which may be empty. Nothing may be decoding meanwhile. Rings keep their numbers, but pointers
 * into the facts' vectors and the old batch end here. Call it until facts->ended. */
bool ht_recording_take(struct ht_recording *recording, unsigned milliseconds, struct ht_error *err);
void ht_recording_close(struct ht_recording *recording);
const struct ht_recording_facts *ht_recording_facts(const struct ht_recording *recording);

enum {
    HT_SHED_BYTES = 32 << 20
};
/* Gives the input's pages back to the kernel; every pointer stays good. Any thread may call it, and
 * doing so after each HT_SHED_BYTES of trace keeps the resident size small. */
void ht_recording_shed(const struct ht_recording *recording);

/* Samples are numbered in time order, from 0 to facts->samples. */
void ht_recording_sample(const struct ht_recording *recording, uint64_t number,
                         struct ht_sample *sample);

/* The kernel's other records, likewise from 0 to facts->sideband_records. */
void ht_recording_sideband(const struct ht_recording *recording, uint64_t number,
                           struct ht_record *record);
/* Every record in the order of the file, each compressed one followed by those inside it, until
 * `visit` returns false. Not for a live recording. */
bool ht_recording_each_record(const struct ht_recording *recording, ht_record_fn *visit,
                              void *context, struct ht_error *err);
/* The event with this ID, or NULL. */
const struct ht_recorded_event *ht_recording_event(const struct ht_recording *recording,
                                                   uint64_t id);

/* By TIME_CONV, or else by the recorder's clock pairs. False where the recording has neither. */
bool ht_recording_time_from_counter(const struct ht_recording *recording, uint64_t counter,
                                    uint64_t *nanoseconds);
bool ht_recording_time_to_counter(const struct ht_recording *recording, uint64_t nanoseconds,
                                  uint64_t *counter);
