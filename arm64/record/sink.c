#include "arm64/record/sink.h"

#include <strings.h>

#include "common/base/text.h"
#include "common/event/spelling.h"

#define DEVICES "/sys/bus/coresight/devices"

static const struct {
    const char *prefix; /* of the driver's names; before Linux 5.3 they were ADDRESS.suffix */
    const char *suffix;
    const char *label;
    const char *size_register; /* in words */
    int rank;                  /* the kernel's default is the highest */
} kinds[] = {
    [HT_SINK_ETF] = {"tmc_etf", ".etf", "ETF", "rsz", 1},
    [HT_SINK_ETB] = {"etb", ".etb", "ETB", "rdp", 1},
    [HT_SINK_ETR] = {"tmc_etr", ".etr", "ETR", NULL, 2},
    [HT_SINK_TRBE] = {"trbe", ".trbe", "TRBE", NULL, 3},
    [HT_SINK_TPIU] = {"tpiu", ".tpiu", "TPIU", NULL, 0},
    [HT_SINK_OTHER] = {NULL, NULL, "sink", NULL, 1},
};

static enum ht_sink_kind kind_of(const char *name)
{
    enum ht_sink_kind kind = 0;

    if (ht_starts_with(name, "tmc_etb"))
        return HT_SINK_ETB;
    while (kind < HT_SINK_OTHER && !ht_starts_with(name, kinds[kind].prefix) &&
           !strstr(name, kinds[kind].suffix))
        kind++;
    return kind;
}

static struct ht_sink read_sink(const struct ht_pmu *cs_etm, const char *name)
{
    struct ht_sink sink = {.name = ht_copy_string(name), .kind = kind_of(name)};
    const char *size = ht_starts_with(name, "tmc_etb") ? "rsz" : kinds[sink.kind].size_register;
    int64_t words = 0;

    if (sink.kind != HT_SINK_TPIU)
        sink.hash = (uint32_t)ht_pmu_number(cs_etm, 16, 0, "sinks/%s", name);
    if (size)
        ht_machine_number(&cs_etm->machine, 16, &words, DEVICES "/%s/mgmt/%s", name, size);
    sink.size = 4 * (uint64_t)(uint32_t)words;
    return sink;
}

struct ht_sink *ht_sinks_read(const struct ht_pmu *cs_etm)
{
    const struct ht_machine *machine = &cs_etm->machine;
    HT_AUTO(ht_names_free) char **names = ht_machine_list(machine, HT_PMU_FOLDER "/cs_etm/sinks");
    HT_AUTO(ht_names_free) char **devices = ht_machine_list(machine, DEVICES);
    struct ht_sink *sinks = NULL;

    for (size_t i = 0; i < arrlenu(names); i++)
        arrput(sinks, read_sink(cs_etm, names[i]));
    /* Newer kernels leave these out, yet a user who names one should learn why it will not do. */
    for (size_t i = 0; i < arrlenu(devices); i++)
        if (kind_of(devices[i]) == HT_SINK_TPIU &&
            !ht_machine_has(machine, HT_PMU_FOLDER "/cs_etm/sinks/%s", devices[i]))
            arrput(sinks, read_sink(cs_etm, devices[i]));
    return sinks;
}

void ht_sinks_free(struct ht_sink *sinks)
{
    for (size_t i = 0; i < arrlenu(sinks); i++)
        free(sinks[i].name);
    arrfree(sinks);
}

bool ht_sink_is_small(const struct ht_sink *sink)
{
    return sink->kind == HT_SINK_ETF || sink->kind == HT_SINK_ETB;
}

const struct ht_sink *ht_sink_hashed(const struct ht_sink *sinks, uint32_t hash)
{
    const struct ht_sink *best = NULL;

    for (size_t i = 0; i < arrlenu(sinks); i++) {
        const struct ht_sink *sink = &sinks[i];
        if (sink->hash && (!hash || sink->hash == hash) &&
            (!best || kinds[sink->kind].rank > kinds[best->kind].rank))
            best = sink;
    }
    return best;
}

char *ht_sink_describe(const struct ht_sink *sinks, const struct ht_sink *sink)
{
    HT_AUTO_FREE char *what = ht_format("%s%s%s", kinds[sink->kind].label, sink->size ? ", " : "",
                                        sink->size ? ht_size(sink->size).text : "");
    const char *note = "";

    if (sink->kind == HT_SINK_TPIU)
        note = "sends trace off the chip; cannot be recorded";
    else if (!sink->hash)
        note = "has no hash in sysfs; cannot be recorded";
    else if (ht_sink_is_small(sink))
        note = "keeps only the end of each time slice";
    else if (sink == ht_sink_hashed(sinks, 0))
        note = "the default";
    return ht_format("%-*s%s", *note ? 13 : 0, what, note);
}

const struct ht_sink *ht_sink_named(const struct ht_sink *sinks, const char *name,
                                    struct ht_error *err)
{
    HT_AUTO_ARRAY const char **usable = NULL;
    const struct ht_sink *found = NULL;

    for (size_t i = 0; i < arrlenu(sinks); i++) {
        if (!strcasecmp(sinks[i].name, name))
            found = &sinks[i];
        if (sinks[i].hash)
            arrput(usable, sinks[i].name);
    }
    if (found && found->hash)
        return found;

    HT_AUTO_FREE char *hint = ht_did_you_mean(name, usable);
    if (found)
        ht_fail(err, "the sink \"%s\" cannot be recorded from", name);
    else if (*name)
        ht_fail(err, "no sink named \"%s\"%s", name, hint);
    else
        ht_fail_usage(err, "the name of the sink after @ is empty; give one, or leave out the @");
    for (size_t i = 0; i < arrlenu(sinks); i++) {
        HT_AUTO_FREE char *description = ht_sink_describe(sinks, &sinks[i]);
        ht_fail_more(err, "  %-9s %s", sinks[i].name, description);
    }
    if (!usable)
        ht_fail_more(err, "this machine has no sink to record from; --doctor says why");
    return NULL;
}
