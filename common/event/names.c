#include "common/event/names.h"

#include <linux/perf_event.h>
#include <string.h>
#include <strings.h>

#include "common/base/memory.h"

const struct ht_named_event ht_named_events[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
    {"dummy", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY},
    {0},
};

static bool find_cache_event(const char *name, struct ht_named_event *found)
{
    /* In the order of perf_hw_cache_id, and of perf_hw_cache_op_id with access before miss. */
    static const char *const caches[] = {"L1-dcache-", "L1-icache-", "LLC-", "dTLB-",
                                         "iTLB-",      "branch-",    "node-"};
    static const char *const uses[] = {"loads",        "load-misses", "stores",
                                       "store-misses", "prefetches",  "prefetch-misses"};

    for (uint64_t cache = 0; cache < HT_LENGTH(caches); cache++) {
        const size_t length = strlen(caches[cache]);
        if (strncasecmp(name, caches[cache], length) != 0)
            continue;
        for (uint64_t use = 0; use < HT_LENGTH(uses); use++) {
            if (!strcasecmp(name + length, uses[use])) {
                *found = (struct ht_named_event){name, PERF_TYPE_HW_CACHE,
                                                 cache | use / 2 << 8 | use % 2 << 16};
                return true;
            }
        }
    }
    return false;
}

static bool find_raw_event(const char *name, struct ht_named_event *found)
{
    if (name[0] != 'r')
        return false;
    const char *digits = name + (strncasecmp(name, "r0x", 3) ? 1 : 3);
    const size_t count = strspn(digits, "0123456789abcdefABCDEF");

    *found = (struct ht_named_event){name, PERF_TYPE_RAW, strtoull(digits, NULL, 16)};
    return count && count <= 16 && !digits[count];
}

bool ht_named_event_find(const char *name, struct ht_named_event *found)
{
    for (const struct ht_named_event *event = ht_named_events; event->name; event++) {
        if (!strcasecmp(event->name, name)) {
            *found = *event;
            return true;
        }
    }
    return find_cache_event(name, found) || find_raw_event(name, found);
}
