#include "common/perfdata/write/description.h"

#include <time.h>

#include "common/perfdata/put.h"

void ht_put_attr(uint8_t **out, const struct perf_event_attr *attr)
{
    struct perf_event_attr sized = *attr;

    sized.size = HT_WRITTEN_ATTR_SIZE;
    ht_put(out, &sized, HT_WRITTEN_ATTR_SIZE);
}

static bool put_text(uint8_t **out, const char *text)
{
    if (!text)
        return false;
    ht_put32(out, (uint32_t)ht_align8(strlen(text) + 1));
    ht_put_padded(out, text);
    return true;
}

static bool put_command_line(uint8_t **out, char *const *words)
{
    uint32_t count = 0;

    if (!words)
        return false;
    while (words[count])
        count++;
    ht_put32(out, count);
    for (uint32_t i = 0; i < count; i++)
        put_text(out, words[i]);
    return true;
}

static bool put_events(uint8_t **out, const struct ht_written_event *events)
{
    ht_put32(out, (uint32_t)arrlenu(events));
    ht_put32(out, HT_WRITTEN_ATTR_SIZE);
    for (size_t i = 0; i < arrlenu(events); i++) {
        /* Readers find the event by its first ID. The rest could overflow a pipe's record. */
        const bool has_id = arrlenu(events[i].ids) > 0;
        ht_put_attr(out, &events[i].attr);
        ht_put32(out, has_id);
        put_text(out, events[i].name);
        if (has_id)
            ht_put64(out, events[i].ids[0].id);
    }
    return true;
}

static bool put_groups(uint8_t **out, const struct ht_written_event *events)
{
    uint32_t count = 0;

    for (size_t i = 0; i < arrlenu(events); i++)
        count += events[i].group_size > 1;
    if (!count)
        return false;
    ht_put32(out, count);
    for (uint32_t i = 0; i < arrlenu(events); i++) {
        if (events[i].group_size < 2)
            continue;
        put_text(out, "{anon_group}");
        ht_put32(out, i);
        ht_put32(out, events[i].group_size);
    }
    return true;
}

static bool put_pmus(uint8_t **out, const struct ht_pmu_mapping *pmus)
{
    if (!arrlenu(pmus))
        return false;
    ht_put32(out, (uint32_t)arrlenu(pmus));
    for (size_t i = 0; i < arrlenu(pmus); i++) {
        ht_put32(out, pmus[i].type);
        put_text(out, pmus[i].name);
    }
    return true;
}

static bool has_branch_stack(const struct ht_written_event *events)
{
    for (size_t i = 0; i < arrlenu(events); i++)
        if (events[i].attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
            !(events[i].attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
            return true;
    return false;
}

static void put_compression(uint8_t **out, int level)
{
    ht_put32(out, 0); /* version */
    ht_put32(out, 1); /* zstd */
    ht_put32(out, (uint32_t)level);
    ht_put32(out, 1);                        /* ratio, which is only displayed */
    ht_put32(out, 2 * HT_COMPRESSION_PIECE); /* room that a reader needs for one record */
}

static void put_clock(uint8_t **out, clockid_t clock, int read(clockid_t, struct timespec *))
{
    struct timespec time = {0};

    read(clock, &time);
    ht_put64(out, (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static bool put_clock_feature(uint8_t **out, const struct perf_event_attr *attr,
                              enum ht_feature feature)
{
    if (!attr->use_clockid)
        return false;
    if (feature == HT_FEATURE_CLOCKID) {
        put_clock(out, attr->clockid, clock_getres);
        return true;
    }
    ht_put32(out, 1); /* version */
    ht_put32(out, (uint32_t)attr->clockid);
    put_clock(out, CLOCK_REALTIME, clock_gettime);
    put_clock(out, attr->clockid, clock_gettime);
    return true;
}

bool ht_put_feature(uint8_t **out, const struct ht_description *description,
                    enum ht_feature feature)
{
    switch (feature) {
    case HT_FEATURE_HOSTNAME:
        return put_text(out, description->hostname);
    case HT_FEATURE_OSRELEASE:
        return put_text(out, description->release);
    case HT_FEATURE_VERSION:
        return put_text(out, "hwtrace-" HT_VERSION);
    case HT_FEATURE_ARCH:
        return put_text(out, description->arch);
    case HT_FEATURE_NRCPUS:
        if (!description->cpus_present)
            return false;
        ht_put32(out, description->cpus_present);
        ht_put32(out, description->cpus_online);
        return true;
    case HT_FEATURE_CPUID:
        return put_text(out, description->cpuid);
    case HT_FEATURE_CMDLINE:
        return put_command_line(out, description->command_line);
    case HT_FEATURE_EVENT_DESC:
        return put_events(out, description->events);
    case HT_FEATURE_BRANCH_STACK:
        return has_branch_stack(description->events);
    case HT_FEATURE_PMU_MAPPINGS:
        return put_pmus(out, description->pmus);
    case HT_FEATURE_GROUP_DESC:
        return put_groups(out, description->events);
    case HT_FEATURE_COMPRESSED:
        if (description->compression_level)
            put_compression(out, description->compression_level);
        return description->compression_level != 0;
    case HT_FEATURE_CLOCKID:
    case HT_FEATURE_CLOCK_DATA:
        return put_clock_feature(out, &description->events[0].attr, feature);
    default:
        return false;
    }
}
