#include "common/perfdata/read/features.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "common/symbols/supply.h"

enum {
    FEATURE_CPUDESC = 8,
    FEATURE_SIMPLEPERF_META = 129,
    BUILD_ID_FIELD = 24, /* the ID, its size, and padding */
};

static const char *keep_text(struct ht_recording *recording, const char *text)
{
    return ht_recording_own(recording, ht_printable(text));
}

/* A u32 length, and then that many bytes with the terminated text in them. */
static const char *read_text(struct ht_cursor *section)
{
    struct ht_cursor text = ht_read_part(section, ht_read32(section));

    return ht_read_string(&text);
}

static void read_fact(struct ht_recording *recording, struct ht_cursor *section, const char **fact)
{
    const char *text = read_text(section);

    if (*text && !*fact)
        *fact = keep_text(recording, text);
}

void ht_feature_read_build_id(struct ht_recording *recording, uint16_t misc,
                              struct ht_cursor *entry)
{
    const unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct ht_mapped_file file = {0};
    struct ht_build_id *id = &file.identity.build_id;

    ht_read32(entry); /* the machine */
    const struct ht_bytes field = ht_read_bytes(entry, BUILD_ID_FIELD);
    file.identity.path = ht_read_string(entry);
    if (entry->overrun || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
        mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    id->size = HT_BUILD_ID_MAX;
    if (misc & HT_PERF_MISC_BUILD_ID_SIZE)
        id->size = HT_MIN(field.data[HT_BUILD_ID_MAX], id->size);
    memcpy(id->bytes, field.data, id->size);
    if (!memcmp(id->bytes, (const uint8_t[HT_BUILD_ID_MAX]){0}, HT_BUILD_ID_MAX))
        return;
    ht_recorded_code_identify(recording->code, &file);
    /* A recorder that found a vmlinux lists the kernel under that file's path. */
    if (mode == PERF_RECORD_MISC_KERNEL && strstr(file.identity.path, "vmlinux")) {
        file.identity.path = HT_KERNEL_NAME;
        ht_recorded_code_identify(recording->code, &file);
    }
}

static void read_build_ids(struct ht_recording *recording, struct ht_cursor *section)
{
    while (section->rest.size) {
        ht_read32(section); /* a record header */
        const uint16_t misc = ht_read16(section);
        const uint64_t size = ht_read16(section);
        struct ht_cursor entry = ht_read_part(section, size - HT_RECORD_HEADER_SIZE);

        ht_feature_read_build_id(recording, misc, &entry);
    }
}

static void read_event_names(struct ht_recording *recording, struct ht_cursor *section)
{
    const uint32_t count = ht_read32(section);
    const uint32_t attr_size = ht_read32(section);

    for (uint32_t i = 0; i < count && !section->overrun; i++) {
        ht_read_bytes(section, attr_size);
        const uint32_t id_count = ht_read32(section);
        const char *name = read_text(section);
        const struct ht_bytes ids = ht_read_array(section, id_count, sizeof(uint64_t));
        const struct ht_recorded_id *id =
            ids.size ? ht_events_find(&recording->events, ht_load64(ids.data)) : NULL;

        ht_events_name(&recording->events, id ? id->event : i, name);
    }
}

/* Pairs of strings. The events are lines of NAME,TYPE,CONFIG, in the order of the attributes. */
static void read_simpleperf_meta(struct ht_recording *recording, struct ht_cursor *section)
{
    while (section->rest.size) {
        const char *key = ht_read_string(section);
        HT_AUTO_FREE char *value = ht_copy_string(ht_read_string(section));

        if (!strcmp(key, "simpleperf_version")) {
            HT_AUTO_FREE char *recorder = ht_format("simpleperf %s", value);
            recording->facts.recorder = keep_text(recording, recorder);
        } else if (!strcmp(key, "event_type_info")) {
            size_t index = 0;
            for (char *rest = value, *line; (line = strsep(&rest, "\n"));)
                ht_events_name(&recording->events, index++, strsep(&line, ","));
        }
    }
}

static void embed(struct ht_recording *recording, struct ht_embedded entry)
{
    /* A live stream's bytes do not last. */
    if (recording->live) {
        entry.packed.data =
            ht_recording_own(recording, ht_copy(entry.packed.data, entry.packed.size));
        entry.identity.path = ht_recording_own(recording, ht_copy_string(entry.identity.path));
    }
    if (entry.left_out) {
        entry.left_out = keep_text(recording, entry.left_out);
        ht_warn(recording->notices, "%s does not embed %s: %s", recording->facts.name,
                entry.identity.path, entry.left_out);
    } else {
        ht_images_embed(recording->images, &entry.identity, entry.packed, entry.size);
    }
    arrput(recording->facts.embedded, entry);
}

static bool read_embedded(struct ht_recording *recording, struct ht_cursor *section,
                          struct ht_error *err)
{
    if (!ht_embedded_read_start(section, err))
        return false;
    while (section->rest.size) {
        struct ht_embedded entry;
        if (!ht_embedded_read(section, &entry, err))
            return false;
        embed(recording, entry);
    }
    return true;
}

static bool read_feature(struct ht_recording *recording, uint64_t feature,
                         struct ht_cursor *section, struct ht_error *err)
{
    struct ht_recording_facts *facts = &recording->facts;
    const char **const texts[] = {
        [HT_FEATURE_HOSTNAME] = &facts->hostname,    [HT_FEATURE_OSRELEASE] = &facts->os_release,
        [HT_FEATURE_VERSION] = &facts->recorder,     [HT_FEATURE_ARCH] = &facts->arch,
        [FEATURE_CPUDESC] = &facts->cpu_description, [HT_FEATURE_CPUID] = &facts->cpuid,
    };

    if (feature < HT_LENGTH(texts) && texts[feature])
        read_fact(recording, section, texts[feature]);
    else if (feature == HT_FEATURE_BUILD_ID)
        read_build_ids(recording, section);
    else if (feature == HT_FEATURE_EVENT_DESC)
        read_event_names(recording, section);
    else if (feature == FEATURE_SIMPLEPERF_META)
        read_simpleperf_meta(recording, section);
    else if (feature == HT_FEATURE_EMBEDDED)
        return read_embedded(recording, section, err);
    return ht_cursor_check(section, "a section", err);
}

void ht_feature_read(struct ht_recording *recording, uint64_t feature, struct ht_cursor section,
                     bool whole)
{
    struct ht_error err;

    if (!section.rest.size || read_feature(recording, feature, &section, &err) || !whole)
        return;
    recording->facts.damaged = true;
    ht_warn(recording->notices, "%s; the rest of feature section %" PRIu64 " is left out",
            err.message, feature);
}

static void take_addition(struct ht_recording *recording, const struct ht_addition *addition)
{
    struct ht_recording_facts *facts = &recording->facts;

    switch (addition->kind) {
    case HT_ADDITION_BEGIN:
        recording->ours_begun = true;
        facts->recorder = keep_text(recording, addition->text);
        break;
    case HT_ADDITION_END:
        recording->ours_ended = true;
        if (*addition->text)
            ht_warn(recording->notices, "%s: the recorder stopped early: %s", facts->name,
                    addition->text);
        break;
    case HT_ADDITION_EMULATED:
        facts->emulated = true;
        break;
    case HT_ADDITION_CLOCK_PAIR:
        ht_time_pairs_add(&facts->time_pairs, addition->clock_pair);
        break;
    case HT_ADDITION_FILE:
        ht_recorded_code_identify(recording->code, &addition->file);
        break;
    case HT_ADDITION_STATISTICAL:
        facts->drains_per_second = addition->drains_per_second;
        break;
    case HT_ADDITION_EMBEDDED:
        embed(recording, addition->embedded);
        break;
    default:
        break;
    }
}

void ht_feature_read_additions(struct ht_recording *recording, struct ht_cursor payload)
{
    struct ht_error err;
    bool good = ht_additions_read_start(&payload, &err);

    while (good && payload.rest.size) {
        struct ht_addition addition;
        good = ht_addition_read(&payload, &addition, &err);
        if (good)
            take_addition(recording, &addition);
    }
    if (!good) {
        recording->facts.damaged = true;
        ht_warn(recording->notices, "%s", err.message);
    }
}
