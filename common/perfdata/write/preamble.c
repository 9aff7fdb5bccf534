#include "common/perfdata/write/preamble.h"

#include "common/perfdata/put.h"

enum {
    HEADER_SIZE = sizeof(struct perf_event_header),
    IDS_IN_A_RECORD = 2000,
};

void ht_put_record_header(uint8_t **out, uint32_t type, uint16_t misc, size_t body_size)
{
    ht_put32(out, type);
    ht_put16(out, misc);
    ht_put16(out, (uint16_t)(HEADER_SIZE + body_size));
}

static void begin_pipe(uint8_t **out, const struct ht_written_event *events)
{
    ht_put64(out, HT_PERF_MAGIC);
    ht_put64(out, HT_PERF_PIPE_HEADER_SIZE);
    for (size_t i = 0; i < arrlenu(events); i++) {
        const size_t count = arrlenu(events[i].ids);
        ht_put_record_header(out, HT_RECORD_HEADER_ATTR, 0, HT_WRITTEN_ATTR_SIZE + 8 * count);
        ht_put_attr(out, &events[i].attr);
        for (size_t k = 0; k < count; k++)
            ht_put64(out, events[i].ids[k].id);
    }
}

static bool fits_a_pipe(const struct ht_description *description, struct ht_error *err)
{
    const size_t limit = (HT_PERF_RECORD_MAX - HEADER_SIZE - HT_WRITTEN_ATTR_SIZE) / 8;

    for (size_t i = 0; i < arrlenu(description->events); i++)
        if (arrlenu(description->events[i].ids) > limit)
            return ht_fail(err, "a pipe holds at most %zu instances of an event; record to a file",
                           limit);
    return true;
}

/* A file repeats what decoding depends on, in case that it is never closed. */
static void put_feature_records(uint8_t **out, const struct ht_description *description,
                                bool is_pipe)
{
    for (unsigned feature = 0; feature < HT_FEATURE_BITS; feature++) {
        HT_AUTO_ARRAY uint8_t *body = NULL;
        const bool vital = feature == HT_FEATURE_ARCH || feature == HT_FEATURE_CPUID ||
                           feature == HT_FEATURE_EVENT_DESC || feature == HT_FEATURE_COMPRESSED;
        if (!(vital || is_pipe) || !ht_put_feature(&body, description, feature))
            continue;
        const size_t size = ht_align8(arrlenu(body));
        if (size > HT_PERF_RECORD_MAX - 2 * HEADER_SIZE)
            continue;
        ht_put_record_header(out, HT_RECORD_HEADER_FEATURE, 0, 8 + size);
        ht_put64(out, feature);
        ht_put(out, body, arrlenu(body));
        ht_put_zeros(out, size - arrlenu(body));
    }
}

static void put_id_index(uint8_t **out, const struct ht_event_id *ids)
{
    for (size_t i = 0; i < arrlenu(ids); i++) {
        if (i % IDS_IN_A_RECORD == 0) {
            const size_t count = HT_MIN(arrlenu(ids) - i, (size_t)IDS_IN_A_RECORD);
            ht_put_record_header(out, HT_RECORD_ID_INDEX, 0, 8 + 32 * count);
            ht_put64(out, count);
        }
        ht_put64(out, ids[i].id);
        ht_put64(out, ids[i].ring);
        ht_put64(out, (uint64_t)(int64_t)ids[i].cpu);
        ht_put64(out, (uint64_t)(int64_t)ids[i].tid);
    }
}

bool ht_put_preamble(uint8_t **out, const struct ht_description *description, bool is_pipe,
                     struct ht_error *err)
{
    if (is_pipe && !fits_a_pipe(description, err))
        return false;
    if (is_pipe)
        begin_pipe(out, description->events);
    put_feature_records(out, description, is_pipe);
    for (size_t i = 0; i < arrlenu(description->events); i++)
        put_id_index(out, description->events[i].ids);
    return true;
}
