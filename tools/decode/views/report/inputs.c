#include "tools/decode/views/report/inputs.h"

#include "common/base/text.h"
#include "common/flow/profile/profile_file.h"
#include "tools/console/console.h"

static uint64_t counter(const struct inputs *inputs, unsigned which)
{
    return ht_profile_counter(inputs->profile, HT_TRACE_EVENT, which);
}

static uint64_t all_gaps(const struct inputs *inputs)
{
    uint64_t gaps = 0;

    for (unsigned cause = 0; cause < HT_GAP_CAUSES; cause++)
        gaps += counter(inputs, HT_COUNTER_GAPS + cause);
    return gaps;
}

static bool load_profile(struct inputs *inputs, const char *path, struct ht_error *err)
{
    const uint64_t emulated = counter(inputs, HT_COUNTER_EMULATED);
    const uint64_t gaps = all_gaps(inputs);

    if (ht_selection_is_partial(&inputs->job->run.selection))
        return ht_fail_usage(err,
                             "--time, --tid and --cpu cannot select within the profile %s; give "
                             "them when exporting it",
                             path);
    if (!ht_profile_read(inputs->profile, path, err))
        return false;
    if (counter(inputs, HT_COUNTER_EMULATED) != emulated)
        console_say("%s was made from emulated recordings", path);
    if (all_gaps(inputs) != gaps)
        ht_warn(inputs->job->notices, "%s was made from trace with gaps (%s)", path,
                ht_count(all_gaps(inputs) - gaps).text);
    inputs->job->gaps += all_gaps(inputs) - gaps;
    return true;
}

static bool load_capture(struct inputs *inputs, const char *path, unsigned parts,
                         struct ht_error *err)
{
    HT_AUTO(ht_capture_close) struct ht_capture *capture = job_open(inputs->job, path, err);
    if (!capture)
        return false;

    HT_AUTO(ht_gather_free)
    struct ht_gather *gather = ht_gather_new(inputs->profile, capture, parts, job_architecture);
    HT_AUTO_TOTALS struct ht_totals totals = {0};
    const struct ht_consumer consumer = ht_gather_consumer(gather);
    if (!job_run(inputs->job, capture, &consumer, &totals, err))
        return false;
    if (ht_gather_finish(gather, &totals) || arrlenu(inputs->job->paths) == 1)
        arrput(inputs->captures, HT_STEAL(capture));
    return true;
}

bool inputs_load(struct inputs *inputs, struct job *job, unsigned parts, struct ht_error *err)
{
    *inputs = (struct inputs){.job = job, .profile = ht_profile_new()};
    for (size_t i = 0; i < arrlenu(job->paths); i++) {
        const char *path = job->paths[i];
        const bool saved = strcmp(path, "-") != 0 && ht_is_profile_file(path);

        if (!(saved ? load_profile(inputs, path, err) : load_capture(inputs, path, parts, err)))
            return false;
        if (ht_profile_paths(inputs->profile) > HT_PROFILE_MOST_ITEMS)
            return ht_fail(err,
                           "with %s the inputs pass the limit of %s distinct call paths; give "
                           "fewer at once",
                           path, ht_count(HT_PROFILE_MOST_ITEMS).text);
    }
    for (size_t i = 0; i < hmlenu(inputs->profile->trees); i++)
        if (ht_call_tree_overflowed(&inputs->profile->trees[i].value))
            ht_warn(
                job->notices,
                "a recording has more than %s distinct call paths; the rest are put under [other "
                "paths], and are missing from their callers' totals",
                ht_count(HT_TREE_MOST_NODES).text);
    return true;
}

void inputs_release(struct inputs *inputs)
{
    if (inputs->profile)
        ht_profile_free(inputs->profile);
    if (inputs->images)
        ht_images_free(inputs->images);
    for (size_t i = 0; i < arrlenu(inputs->captures); i++)
        ht_capture_close(inputs->captures[i]);
    arrfree(inputs->captures);
}

struct ht_image *inputs_image(struct inputs *inputs, uint64_t binary)
{
    struct ht_image **image = &inputs->profile->images[binary];

    if (!*image) {
        const struct ht_image_identity identity = ht_profile_identity(inputs->profile, binary);
        if (!inputs->images)
            inputs->images = ht_images_new(&inputs->job->input.search, inputs->job->notices);
        *image = ht_images_recorded(inputs->images, &identity);
    }
    return *image;
}

bool inputs_find_code(struct inputs *inputs, struct ht_binary_counts *counts, struct ht_error *err)
{
    const struct ht_row *binary = &inputs->profile->tables[HT_TABLE_BINARIES][counts->binary];
    const char *name = ht_profile_binary_name(inputs->profile, counts->binary);

    counts->image = inputs_image(inputs, counts->binary);
    if (ht_image_problem(counts->image))
        return ht_fail(err, "the code of %s is needed: %s", name, ht_image_problem(counts->image));
    counts->arch = job_architecture(
        (uint16_t)(binary->value.binary.machine ?: ht_image_file(counts->image)->machine));
    return counts->arch ||
           ht_fail(err, "%s is for an architecture that decode does not know", name);
}

static char *describe_gaps(const struct inputs *inputs)
{
    char *text = ht_copy_string("What ran in gaps is not counted. Gaps:");
    const char *separator = "";

    for (unsigned cause = 0; cause < HT_GAP_CAUSES; cause++) {
        const uint64_t gaps = counter(inputs, HT_COUNTER_GAPS + cause);
        if (!gaps)
            continue;
        HT_AUTO_FREE char *before = text;
        text = ht_format("%s%s %s %s", before, separator, ht_count(gaps).text,
                         ht_gap_name((enum ht_gap)cause));
        separator = ",";
    }
    return text;
}

char **inputs_caveats(struct inputs *inputs)
{
    static const struct {
        enum ht_counter counter;
        const char *meaning;
    } losses[] = {
        {HT_COUNTER_UNKNOWN_PATH, "Instructions on an unknown path, not counted"},
        {HT_COUNTER_LOST_SAMPLES, "Lost samples"},
        {HT_COUNTER_LOST_RECORDS, "Lost records, which may have been samples"},
    };
    char **caveats = NULL;

    if (counter(inputs, HT_COUNTER_EMULATED))
        arrput(caveats, ht_copy_string(EMULATED_CAVEAT));
    if (counter(inputs, HT_COUNTER_STATISTICAL))
        arrput(caveats, ht_copy_string("Statistical: the trace holds only short stretches of the "
                                       "run, so shares are estimates"));
    if (all_gaps(inputs))
        arrput(caveats, describe_gaps(inputs));
    for (size_t i = 0; i < HT_LENGTH(losses); i++)
        if (counter(inputs, losses[i].counter))
            arrput(caveats, ht_format("%s: %s", losses[i].meaning,
                                      ht_count(counter(inputs, losses[i].counter)).text));
    return caveats;
}

const char *clock_description(enum ht_time_quality clock)
{
    static const char *const descriptions[] = {
        [HT_TIME_UNKNOWN] = "Time is unknown, so durations are in instructions",
        [HT_TIME_TICKS] = "Time is in ticks of the trace's counter, interpolated by instructions",
        [HT_TIME_INTERPOLATED] = "Time is interpolated by instructions between measured timestamps",
        [HT_TIME_MEASURED] = "Time is measured",
    };

    return descriptions[clock];
}
