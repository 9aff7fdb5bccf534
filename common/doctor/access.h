/* Whether the user may open events and map their rings, on any architecture. */
#pragma once

#include "common/doctor/doctor.h"

void ht_examine_access(struct ht_evidence *evidence, struct ht_diagnosis *diagnosis);

/* The numbers of the CPUs that are online, as a vector for the caller to free; NULL if unknown. */
int *ht_online_cpus_in(struct ht_evidence *evidence);
