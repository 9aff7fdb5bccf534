/* What was recorded, how much of it decoded, what was lost and why, and the hottest functions. */
#include <inttypes.h>

#include "common/base/text.h"
#include "common/flow/function_counts.h"
#include "tools/decode/json_output.h"
#include "tools/decode/losses.h"
#include "tools/decode/view.h"
#include "tools/decode/views/hottest.h"

enum {
    HOTTEST = 10,
    JSON_VERSION = 1
};

struct summary {
    const struct ht_capture *capture;
    struct ht_totals totals;
    struct ht_function_counts by_samples;
    /* By instructions where there are any, or else by samples. */
    struct ht_function_count *functions;
};

static bool count_sample(void *context, const struct ht_sample *sample,
                         HT_UNUSED struct ht_error *err)
{
    struct summary *summary = context;

    ht_function_counts_add_sample(&summary->by_samples, summary->capture->history, sample);
    return true;
}

static void print_fact(const char *label, const char *text)
{
    if (text && *text)
        printf("  %-13s %s\n", label, text);
}

static void print_recording(const struct ht_recording_facts *facts)
{
    size_t left_out = 0;

    print_fact("recorder", facts->recorder);
    print_fact("host", facts->hostname);
    print_fact("kernel", facts->os_release);
    print_fact("processor", facts->cpu_description ?: facts->arch);
    for (size_t i = 0; i < arrlenu(facts->events); i++)
        print_fact(i ? "" : "events", facts->events[i].name);
    for (size_t i = 0; i < arrlenu(facts->embedded); i++)
        left_out += facts->embedded[i].left_out != NULL;
    if (facts->embedded)
        printf("  embedded      %zu files; %zu left out\n", arrlenu(facts->embedded) - left_out,
               left_out);
    if (facts->time_source == HT_TIME_SOURCE_PAIRS)
        printf(
            "  counter       paired with the clock, to within %s\n",
            ht_duration(ht_time_pairs_error(facts->time_pairs, arrlenu(facts->time_pairs))).text);
}

static void print_recorded(const struct ht_capture *capture)
{
    const struct ht_recording_facts *facts = capture->facts;
    HT_AUTO_FREE char *path = ht_printable(capture->input.path);

    printf("Recorded\n  input         %s%s%s\n", path,
           facts && facts->emulated ? " (emulated)" : "",
           facts && facts->cut_short ? " (cut short)" : "");
    if (facts)
        print_recording(facts);
    if (capture->trace)
        printf("  trace         %s of %s, %s timestamps%s\n", ht_size(capture->trace->bytes).text,
               capture->trace->protocol, capture->trace->timed ? "with" : "without",
               facts && facts->drains_per_second ? " (statistical)" : "");
}

static void print_count(const char *label, uint64_t count)
{
    if (count)
        printf("  %-13s %s\n", label, ht_count(count).text);
}

static void print_decoded(const struct summary *summary)
{
    const struct ht_totals *totals = &summary->totals;
    const uint64_t by_reference = totals->by_engine[HT_ENGINE_REFERENCE];

    printf("\nDecoded\n");
    if (summary->capture->trace)
        printf("  instructions  %s", ht_count(totals->instructions).text);
    if (by_reference)
        printf(" (%s by the reference engine)",
               by_reference == totals->instructions ? "all" : ht_count(by_reference).text);
    if (summary->capture->trace)
        putchar('\n');
    print_count("exceptions", totals->exceptions);
    print_count("messages", totals->messages);
    print_count("samples", totals->samples);
}

static void print_text(const struct summary *summary)
{
    const struct ht_totals *totals = &summary->totals;
    HT_AUTO(losses_free) char **losses = losses_describe(summary->capture, totals);

    print_recorded(summary->capture);
    print_decoded(summary);
    printf("\nLost\n%s", losses ? "" : "  nothing\n");
    for (size_t i = 0; i < arrlenu(losses); i++) {
        HT_AUTO_FREE char *text = ht_printable_lines(losses[i]);
        for (char *rest = text; rest;)
            printf("  %s\n", strsep(&rest, "\n"));
    }
    if (summary->functions)
        printf("\nHottest functions, by %s\n", totals->instructions ? "instructions" : "samples");
    hottest_print(summary->functions, HOTTEST);
}

static void add_places(json_object *array, const struct ht_gap_place *places)
{
    for (size_t i = 0; i < arrlenu(places); i++) {
        json_object *row = json_add(array, NULL, json_object_new_object());
        HT_AUTO_FREE char *lowest = ht_format("0x%" PRIx64, places[i].lowest);
        HT_AUTO_FREE char *highest = ht_format("0x%" PRIx64, places[i].highest);
        json_add_text(row, "cause", ht_gap_name(places[i].cause));
        json_add_text(row, "file", places[i].image ? ht_image_name(places[i].image) : NULL);
        json_add_text(row, "problem", places[i].image ? ht_image_problem(places[i].image) : NULL);
        json_add_count(row, "gaps", places[i].count);
        json_add_text(row, "lowest", lowest);
        json_add_text(row, "highest", highest);
    }
}

static void add_functions(json_object *array, const struct summary *summary)
{
    for (size_t i = 0; i < HT_MIN(arrlenu(summary->functions), HOTTEST); i++) {
        const struct ht_function_count *function = &summary->functions[i];
        json_object *row = json_add(array, NULL, json_object_new_object());
        json_add_text(row, "function", function->symbol ? function->symbol->name : NULL);
        json_add_text(row, "file", function->image ? ht_image_name(function->image) : NULL);
        json_add_count(row, summary->totals.instructions ? "instructions" : "samples",
                       function->count);
    }
}

static void print_json(const struct summary *summary)
{
    const struct ht_capture *capture = summary->capture;
    const struct ht_recording_facts facts =
        capture->facts ? *capture->facts : (struct ht_recording_facts){0};
    const struct ht_totals *totals = &summary->totals;
    HT_AUTO(json_object_put) json_object *root = json_object_new_object();

    json_add_count(root, "version", JSON_VERSION);
    json_add_text(root, "protocol", capture->trace ? capture->trace->protocol : NULL);
    json_add_count(root, "trace_bytes", capture->trace ? capture->trace->bytes : 0);
    json_add_count(root, "skipped_bytes", totals->skipped_bytes);
    json_add_count(root, "instructions", totals->instructions);
    json_add_count(root, "unknown_path_instructions", totals->unknown_path);
    json_add_count(root, "exceptions", totals->exceptions);
    json_add_count(root, "messages", totals->messages);
    json_add_count(root, "samples", totals->samples);
    json_add_count(root, "lost_samples", facts.lost_samples);
    json_add_count(root, "lost_records", facts.lost_records);
    json_add(root, "emulated", json_object_new_boolean(facts.emulated));
    json_add(root, "statistical", json_object_new_boolean(facts.drains_per_second != 0));
    json_add(root, "timed", json_object_new_boolean(capture->trace && capture->trace->timed));
    json_add(root, "damaged", json_object_new_boolean(facts.damaged));
    json_add(root, "cut_short", json_object_new_boolean(facts.cut_short));

    json_object *engines = json_add(root, "engines", json_object_new_object());
    json_add_count(engines, "tuned", totals->by_engine[HT_ENGINE_TUNED]);
    json_add_count(engines, "reference", totals->by_engine[HT_ENGINE_REFERENCE]);
    json_object *gaps = json_add(root, "gaps", json_object_new_object());
    for (enum ht_gap cause = 0; cause < (enum ht_gap)HT_GAP_CAUSES; cause++)
        json_add_count(gaps, ht_gap_name(cause), totals->gaps[cause]);
    add_places(json_add(root, "code_gaps", json_object_new_array()), totals->places);
    add_functions(json_add(root, "hottest", json_object_new_array()), summary);

    json_object *warnings = json_add(root, "warnings", json_object_new_array());
    HT_AUTO_ARRAY const char **texts = ht_notices_list(capture->notices);
    for (size_t i = 0; i < arrlenu(texts); i++)
        json_add_text(warnings, NULL, texts[i]);

    json_print(root);
}

static bool show(struct job *job, HT_UNUSED void *options, struct ht_error *err)
{
    HT_AUTO(ht_capture_close) struct ht_capture *capture = job_open(job, job->input.path, err);
    if (!capture)
        return false;

    struct summary summary = {.capture = capture};
    struct ht_function_counts by_instructions = {0};
    const struct ht_consumer consumer = {&summary, .sample = count_sample, .count_loosely = true};
    const bool ran = job_decode(job, capture, &consumer, &summary.totals, err);

    ht_function_counts_add_blocks(&by_instructions, capture->arch, &summary.totals);
    HT_AUTO_ARRAY struct ht_function_count *sampled =
        ht_function_counts_sorted(&summary.by_samples);
    HT_AUTO_ARRAY struct ht_function_count *traced = ht_function_counts_sorted(&by_instructions);
    summary.functions = traced ?: sampled;
    hmfree(summary.by_samples.table);
    hmfree(by_instructions.table);

    const bool decoded = ran && job_judge(job, capture, &summary.totals, job->json, err);
    if (ran && job->json)
        print_json(&summary);
    else if (decoded)
        print_text(&summary);
    ht_totals_release(&summary.totals);
    return decoded;
}

const struct view view_summary = {
    .name = "summary",
    .purpose = "what was recorded, decoded and lost, and the hottest functions",
    .takes_json = true,
    .show = show,
};
