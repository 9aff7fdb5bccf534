/* The machine as /sys and /proc describe it, or as copies of them do. Paths are written as on a
 * live system ("/sys/devices/system/cpu/online"), and are looked for under the right root. */
#pragma once

#include <stdint.h>

#include "common/base/containers.h"

#define HT_PMU_FOLDER "/sys/bus/event_source/devices"

struct ht_machine {
    const char *sysfs;  /* borrowed; NULL for the real one */
    const char *procfs; /* likewise */
};

/* In a copy, what is absent is unknown, and nothing can be asked of the running kernel or CPU. */
static inline bool ht_machine_is_copy(const struct ht_machine *machine)
{
    return machine->sysfs != NULL;
}

/* The caller frees what these return. */
char *ht_machine_path(const struct ht_machine *machine, const char *format, ...) HT_PRINTF(2, 3);
/* Without white space at its ends; NULL where the file cannot be read. */
char *ht_machine_text(const struct ht_machine *machine, const char *format, ...) HT_PRINTF(2, 3);
/* A folder's entries in natural order, as a vector for ht_names_free. */
char **ht_machine_list(const struct ht_machine *machine, const char *format, ...) HT_PRINTF(2, 3);
void ht_names_free(char **names);
HT_DEFINE_AUTO(char *, ht_names_free)

bool ht_machine_has(const struct ht_machine *machine, const char *format, ...) HT_PRINTF(2, 3);
/* `base` is 10 or 16. False, with `value` untouched, where the file holds no number. */
bool ht_machine_number(const struct ht_machine *machine, int base, int64_t *value,
                       const char *format, ...) HT_PRINTF(4, 5);

enum {
    HT_CPU_LIMIT = 8192
};

/* "0-3,8" as a sorted vector, for the caller to free; NULL where it is no such list. */
int *ht_cpus_parse(const char *text);
bool ht_cpus_have(const int *cpus, int cpu);
/* The reverse of ht_cpus_parse, for the caller to free. */
char *ht_cpus_text(const int *cpus);
/* A vector for the caller to free, with those that its PMUs mention where a copy does not say. */
int *ht_machine_online(const struct ht_machine *machine);
/* A field of the first CPU in /proc/cpuinfo, for the caller to free, or NULL. */
char *ht_machine_cpuinfo(const struct ht_machine *machine, const char *field);
