/* --doctor: why a machine does or does not trace. It only reads files, and opens no event. */
#pragma once

#include "common/doctor/diagnosis.h"
#include "common/doctor/evidence.h"

struct ht_doctor_options {
    const char *sysfs;  /* a copy of /sys or a pack; NULL for this machine */
    const char *procfs; /* a copy of /proc, or NULL */
    const char *save;   /* where to write a pack, or NULL */
    bool json;
};

/* An architecture's checks. They fail only where they cannot be made at all. */
typedef bool ht_examine_fn(struct ht_evidence *evidence, struct ht_diagnosis *diagnosis,
                           struct ht_error *err);

bool ht_doctor(ht_examine_fn *examine, const struct ht_doctor_options *options, FILE *out,
               bool *can_trace, struct ht_error *err);
