/* One page that needs no network: page.html, page.css, the data as JSON, and page.js. */
#include "common/flow/profile/function_totals.h"
#include "tools/decode/losses.h"
#include "tools/decode/views/calls/playback.h"
#include "tools/decode/views/export/flame.h"
#include "tools/decode/views/report/functions.h"

/* What a browser draws without delay. */
enum {
    MOST_FLAME_NODES = 40000,
    MOST_CALLS = 40000,
    MOST_MARKS = 10000,
    MOST_THREADS = 256,
    MOST_ROWS = 10000,
    CALL_COST = 1 << 16, /* so that names do not count against MOST_CALLS */
};

/* The build makes these from the files of those names. */
extern const unsigned char page_html[], page_css[], page_js[];
extern const unsigned int page_html_len, page_css_len, page_js_len;

/* JSON's numbers are exact up to 2^53, so times count from the timeline's start. */
struct page {
    struct inputs *inputs;
    struct ht_capture *capture;
    json_object *notes;
    json_object *names;
    struct {
        char *key;
        size_t value;
    } * name_numbers;

    struct ht_timeline *timeline;
    const struct ht_timeline_facts *facts;
    json_object *threads;
    struct {
        int64_t key; /* the thread ID, or -2 less the number of a traced thread without one */
        json_object *value;
    } * lanes;
    uint64_t start;
    uint64_t end;
    bool shows_samples;
    uint64_t samples;
    uint64_t marks[2]; /* gaps and samples so far */
};

static void add_note(struct page *page, const char *format, ...) HT_PRINTF(2, 3);
static void add_note(struct page *page, const char *format, ...)
{
    HT_AUTO_FREE char *text = HT_FORMAT_ARGUMENTS(format);

    json_add_text(page->notes, NULL, text);
}

static void add_numbers(json_object *array, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_add_count(array, NULL, numbers[i]);
}

static uint64_t name_number(struct page *page, const char *name)
{
    if (shgeti(page->name_numbers, name) < 0) {
        const size_t number = json_object_array_length(page->names);
        shput(page->name_numbers, name, number);
        json_add_text(page->names, NULL, name);
    }
    return shget(page->name_numbers, name);
}

static int compare_descending(const void *a, const void *b)
{
    return HT_COMPARE(((const struct ht_call_node *)b)->self,
                      ((const struct ht_call_node *)a)->self);
}

/* Six numbers for each node, depth first: depth, name, inferred, total, self and calls. */
static void add_flame(struct page *page, json_object *list, const struct flame *flame)
{
    const size_t count = arrlenu(flame->tree.nodes);
    HT_AUTO_FREE struct ht_call_node *sums = ht_subtree_totals(&flame->tree);
    uint64_t too_thin = 0;

    if (count > MOST_FLAME_NODES) {
        HT_AUTO_FREE struct ht_call_node *sorted = ht_copy(sums, count * sizeof(*sums));
        qsort(sorted, count, sizeof(*sorted), compare_descending);
        too_thin = sorted[MOST_FLAME_NODES].self;
        add_note(page, "The flame graph leaves out paths that count %s or less",
                 ht_count(too_thin).text);
    }
    for (size_t i = 0; i < arrlenu(flame->places); i++) {
        const struct ht_tree_place place = flame->places[i];
        const struct ht_call_node *node = &flame->tree.nodes[place.node];
        if (sums[place.node].self <= too_thin)
            continue;
        const uint64_t numbers[] = {place.depth,    name_number(page, flame->names[node->function]),
                                    node->inferred, sums[place.node].self,
                                    node->self,     node->calls};
        add_numbers(list, numbers, HT_LENGTH(numbers));
    }
}

static void add_functions(struct page *page, json_object *root, uint64_t event)
{
    struct table table = function_table(page->inputs->profile, event, NULL);
    json_object *columns = json_add(root, "columns", json_object_new_array());

    json_add_count(root, "function_count", table_rows(&table));
    if (table_rows(&table) > MOST_ROWS)
        add_note(page, "The table holds the %s hottest functions", ht_count(MOST_ROWS).text);
    table_keep(&table, MOST_ROWS);
    for (size_t i = 0; i < arrlenu(table.columns); i++) {
        static const char *const kinds[] = {
            [COLUMN_COUNT] = "count", [COLUMN_NANOSECONDS] = "time", [COLUMN_PERCENT] = "percent",
            [COLUMN_TEXT] = "text",   [COLUMN_FLAG] = "flag",
        };
        json_object *column = json_add(columns, NULL, json_object_new_object());
        json_add_text(column, "key", table.columns[i].key);
        json_add_text(column, "title", table.columns[i].title);
        json_add_text(column, "kind", kinds[table.columns[i].kind]);
    }
    json_add(root, "functions", table_rows_as_json(&table));
    table_release(&table);
}

/* One of the thread's lists, or NULL where there are too many threads. */
static json_object *lane_list(struct page *page, const struct ht_traced_thread *thread, int64_t key,
                              const char *list)
{
    static const char *const lists[] = {"calls", "gaps", "samples"};
    json_object *lane = hmget(page->lanes, key);

    if (!lane && hmlenu(page->lanes) < MOST_THREADS) {
        HT_AUTO_FREE char *label = thread->id.tid > 0 || key < HT_UNKNOWN_ID
                                       ? thread_label(page->capture->history, thread)
                                       : ht_copy_string(key ? "no thread" : "idle");
        lane = json_add(page->threads, NULL, json_object_new_object());
        json_add_text(lane, "name", label);
        for (size_t i = 0; i < HT_LENGTH(lists); i++)
            json_add(lane, lists[i], json_object_new_array());
        hmput(page->lanes, key, lane);
    }
    return lane ? json_object_object_get(lane, list) : NULL;
}

static json_object *traced_list(struct page *page, uint32_t number, const char *list)
{
    const struct ht_traced_thread *thread = &page->facts->threads[number];

    return lane_list(page, thread, thread->id.tid > 0 ? thread->id.tid : -2 - (int64_t)number,
                     list);
}

static uint64_t since_start(const struct page *page, uint64_t time)
{
    return time - HT_MIN(time, page->start);
}

static void open_call(HT_UNUSED void *context, HT_UNUSED const struct ht_call *call)
{
}

/* Five numbers for each: depth, name, inferred, start and duration. */
static void close_call(void *context, const struct ht_call *call)
{
    struct page *page = context;
    json_object *list = traced_list(page, call->thread, "calls");
    const uint64_t numbers[] = {
        call->depth, name_number(page, ht_timeline_name(page->timeline, call->function)),
        call->flags & HT_FRAME_INFERRED, since_start(page, call->start), call->end - call->start};

    if (list)
        add_numbers(list, numbers, HT_LENGTH(numbers));
}

static uint64_t stride_for(uint64_t marks)
{
    return marks / MOST_MARKS + 1;
}

/* Two numbers for each gap or sample: time and name. */
static void add_mark(struct page *page, json_object *list, uint64_t time, const char *name)
{
    if (list)
        add_numbers(list, (uint64_t[]){since_start(page, time), name_number(page, name)}, 2);
}

static void mark_gap(void *context, uint32_t thread, uint64_t time, enum ht_gap cause)
{
    struct page *page = context;

    if (page->marks[0]++ % stride_for(page->facts->gaps) == 0)
        add_mark(page, traced_list(page, thread, "gaps"), time, ht_gap_name(cause));
}

static void survey_sample(void *context, const struct ht_sample *sample)
{
    struct page *page = context;

    page->samples++;
    page->start = HT_MIN(page->start, sample->time);
    page->end = HT_MAX(page->end, sample->time);
}

static void mark_sample(void *context, const struct ht_sample *sample)
{
    struct page *page = context;
    const struct ht_traced_thread thread = {.id = sample->thread};

    if (page->shows_samples && page->marks[1]++ % stride_for(page->samples) == 0)
        add_mark(page,
                 lane_list(page, &thread, HT_MAX(sample->thread.tid, HT_UNKNOWN_ID), "samples"),
                 sample->time, sample->event->name);
}

static void add_timeline_notes(struct page *page, enum ht_time_quality clock, uint64_t least)
{
    add_note(page, "%s", clock_description(clock));
    if (least)
        add_note(page,
                 "The timeline leaves out calls shorter than %s; --format perfetto holds more",
                 duration_figure(clock, least).text);
    if (stride_for(page->facts->gaps) > 1)
        add_note(page, "The timeline marks one gap in %s",
                 ht_count(stride_for(page->facts->gaps)).text);
    if (page->samples && !page->shows_samples)
        add_note(page, "The timeline leaves out samples, since the trace is not on their clock");
    else if (stride_for(page->samples) > 1)
        add_note(page, "The timeline marks one sample in %s",
                 ht_count(stride_for(page->samples)).text);
    if (hmlenu(page->lanes) == MOST_THREADS)
        add_note(page, "The timeline shows at most %d threads", MOST_THREADS);
}

static bool add_timeline(struct page *page, json_object *root, struct ht_error *err)
{
    struct playback playback = {page->inputs->job, page->capture, page->timeline, NULL,
                                survey_sample,     page};
    const struct ht_timeline_facts *facts = page->facts;

    page->start = UINT64_MAX;
    if (!playback_run(&playback, NULL, err))
        return false;

    const enum ht_time_quality clock = facts->calls ? facts->clock : HT_TIME_MEASURED;
    page->shows_samples = page->samples && clock >= HT_TIME_INTERPOLATED;
    if (facts->calls) {
        page->start = page->shows_samples ? HT_MIN(page->start, facts->start) : facts->start;
        page->end = page->shows_samples ? HT_MAX(page->end, facts->end) : facts->end;
    }

    const uint64_t budget = (uint64_t)MOST_CALLS * CALL_COST;
    const struct ht_timeline_player player = {
        page, open_call, close_call, mark_gap,
        ht_timeline_fit(page->timeline, budget, CALL_COST, 0)};
    page->threads = json_add(root, "threads", json_object_new_array());
    playback.sample = mark_sample;
    if (!playback_run(&playback, &player, err))
        return false;
    json_add_text(root, "time", ht_time_quality_name(clock));
    json_add_count(root, "span", since_start(page, page->end));
    add_timeline_notes(page, clock, player.least_duration);
    return true;
}

static void add_summary(struct page *page, json_object *root, uint64_t event)
{
    struct ht_profile *profile = page->inputs->profile;
    const struct ht_trace *trace = page->capture->trace;
    HT_AUTO(losses_free) char **caveats = inputs_caveats(page->inputs);
    HT_AUTO_ARRAY const char **warnings = ht_notices_list(page->capture->notices);
    json_object *list = json_add(root, "warnings", json_object_new_array());

    json_add_text(root, "input", page->capture->input.path);
    json_add_text(root, "protocol", trace ? trace->protocol : NULL);
    json_add_text(root, "trace_size", trace ? ht_size(trace->bytes).text : NULL);
    json_add_text(root, "event", event ? ht_profile_text(profile, event) : NULL);
    json_add_count(root, "weight", event_weight(profile, event));
    json_add_count(root, "instructions", event_weight(profile, HT_TRACE_EVENT));
    json_add_count(root, "calls", page->facts->calls);
    json_add_count(root, "samples", page->samples);
    json_add_count(root, "gaps", page->facts->gaps);
    for (size_t i = 0; i < arrlenu(caveats); i++)
        json_add_text(list, NULL, caveats[i]);
    for (size_t i = 0; i < arrlenu(warnings); i++)
        json_add_text(list, NULL, warnings[i]);
}

/* Inside a script element only "<" can start markup, and JSON has it only in strings. */
static void print_data(FILE *out, json_object *root)
{
    for (const char *text = json_object_to_json_string_ext(root, JSON_C_TO_STRING_PLAIN); *text;
         text++) {
        if (*text == '<')
            fputs("\\u003c", out);
        else
            fputc_unlocked(*text, out);
    }
}

static void print_page(FILE *out, json_object *root)
{
    fwrite(page_html, 1, page_html_len, out);
    fputs("<style>\n", out);
    fwrite(page_css, 1, page_css_len, out);
    fputs("</style>\n<script id=\"data\" type=\"application/json\">", out);
    print_data(out, root);
    fputs("</script>\n<script>\n", out);
    fwrite(page_js, 1, page_js_len, out);
    fputs("</script>\n", out);
}

static bool write_html(struct inputs *inputs, const struct export_options *options, FILE *out,
                       struct ht_error *err)
{
    AUTO_FLAME struct flame flame = {0};
    if (!flame_make(&flame, inputs, options->event, err))
        return false;

    HT_AUTO(json_object_put) json_object *root = json_object_new_object();
    HT_AUTO(ht_timeline_free)
    struct ht_timeline *timeline = ht_timeline_new(inputs->captures[0], NULL, 0);
    struct page page = {
        .inputs = inputs,
        .capture = inputs->captures[0],
        .notes = json_add(root, "notes", json_object_new_array()),
        .names = json_add(root, "names", json_object_new_array()),
        .timeline = timeline,
        .facts = ht_timeline_facts(timeline),
    };

    sh_new_arena(page.name_numbers);
    const bool made = add_timeline(&page, root, err);
    if (made) {
        add_flame(&page, json_add(root, "flame", json_object_new_array()), &flame);
        add_functions(&page, root, flame.event);
        add_summary(&page, root, flame.event);
        print_page(out, root);
    }
    shfree(page.name_numbers);
    hmfree(page.lanes);
    return made;
}

const struct format format_html = {
    "html", TAKES_EVENT, .parts = HT_GATHER_CALLS | HT_GATHER_DURATIONS, .write = write_html};
