/* A view of `decode`. main.c lists them. */
#pragma once

#include <argp.h>

#include "common/flow/run.h"

/* The options that all views share, and how many gaps there have been so far. */
struct job {
    struct ht_input input; /* its path is the first of `paths` */
    const char **paths;    /* a vector of at least one */
    struct ht_run_options run;
    const char *function; /* --function; each view applies it in its own way */
    bool json;
    bool strict;
    struct ht_notices *notices;
    uint64_t gaps;
};

struct view {
    const char *name;
    const char *purpose; /* one line, for --help */
    /* Its own options, or NULL. The parser's input is `options_size` zeroed bytes. */
    const struct argp *argp;
    size_t options_size;
    bool takes_many; /* inputs */
    bool takes_json;
    bool takes_function;
    bool (*show)(struct job *job, void *options, struct ht_error *err);
};

extern const struct view view_summary, view_report, view_calls, view_flow, view_script,
    view_packets, view_export, view_top, view_time, view_extract;

/* For code that no trace leads to; NULL for any other machine. Its instruction set 0 is 64-bit. */
const struct ht_decode_arch *job_architecture(uint16_t elf_machine);

/* Opens one of job->paths, and says on standard error if it is emulated. */
struct ht_capture *job_open(struct job *job, const char *path, struct ht_error *err);

/* ht_run with the job's options. It then reports the gaps on standard error, and fails, naming the
 * cause, if the capture holds trace of which nothing decoded. `totals` may be NULL. */
bool job_run(struct job *job, struct ht_capture *capture, const struct ht_consumer *consumer,
             struct ht_totals *totals, struct ht_error *err);

/* The halves of job_run, for a view that has something to show even where nothing decoded, or that
 * shows the losses itself. */
bool job_decode(struct job *job, struct ht_capture *capture, const struct ht_consumer *consumer,
                struct ht_totals *totals, struct ht_error *err);
bool job_judge(const struct job *job, const struct ht_capture *capture,
               const struct ht_totals *totals, bool warn_of_losses, struct ht_error *err);
