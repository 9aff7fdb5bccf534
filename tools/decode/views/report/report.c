/* Exact counts and durations, or samples, by function, line, file, binary or thread. */
#include "tools/decode/losses.h"
#include "tools/decode/views/report/annotate.h"
#include "tools/decode/views/report/functions.h"
#include "tools/decode/views/report/groups.h"

enum {
    JSON_VERSION = 1
};

enum {
    KEY_SORT = 's',
    KEY_BY = 0x400,
    KEY_TOP,
    KEY_MEM,
    KEY_ANNOTATE,
};

struct options {
    enum grouping grouping;
    bool grouped; /* by --sort */
    const char *by;
    uint64_t top;
    bool mem;
    bool annotate;
};

static void parse_grouping(struct options *options, const char *text,
                           const struct argp_state *state)
{
    /* perf's names for the first four. */
    static const char *const others[GROUPINGS] = {"symbol", "srcline", "srcfile", "dso"};

    for (unsigned i = 0; i < GROUPINGS; i++) {
        if (strcasecmp(text, GROUPING_NAMES[i]) == 0 ||
            (others[i] && strcasecmp(text, others[i]) == 0)) {
            options->grouping = (enum grouping)i;
            options->grouped = true;
            return;
        }
    }
    argp_error(state,
               "--sort takes function, line, file, binary or thread, and with --mem data or level, "
               "not \"%s\"; --by orders the rows by a column",
               text);
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct options *options = state->input;

    switch (key) {
    case KEY_SORT:
        parse_grouping(options, text, state);
        break;
    case KEY_BY:
        options->by = text;
        break;
    case KEY_TOP:
        if (!ht_parse_number(text, &options->top) || !options->top)
            argp_error(state, "--top takes a number of rows, not \"%s\"", text);
        break;
    case KEY_MEM:
        options->mem = true;
        break;
    case KEY_ANNOTATE:
        options->annotate = true;
        break;
    case ARGP_KEY_END:
        if (options->mem ? options->grouping == BY_THREAD : options->grouping >= BY_DATA)
            argp_error(state, "--sort %s %s --mem", GROUPING_NAMES[options->grouping],
                       options->mem ? "does not go with" : "needs");
        if (options->annotate && (options->mem || options->grouped || options->by))
            argp_error(state, "--annotate does not go with --mem, --sort or --by");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_option OPTIONS[] = {
    {NULL, 0, NULL, 0, "Report:", 0},
    {"sort", KEY_SORT, "KEY", 0,
     "a row for each function (the default), line, file, binary or thread; with --mem, also data "
     "or level",
     0},
    {"by", KEY_BY, "COLUMN", 0, "order by this column: self, total, calls, max and so on", 0},
    {"top", KEY_TOP, "N", 0, "only the first N rows", 0},
    {"annotate", KEY_ANNOTATE, NULL, 0,
     "the source and disassembly of --function, or of the hottest function, with counts", 0},
    {"mem", KEY_MEM, NULL, 0, "the latency and cache level of sampled loads and stores", 0},
    {0},
};

static unsigned parts_for(const struct options *options)
{
    if (options->mem)
        return HT_GATHER_ACCESSES;
    if (options->annotate)
        return HT_GATHER_CALLS | HT_GATHER_PLACES;
    if (options->grouping == BY_FUNCTION)
        return HT_GATHER_CALLS | HT_GATHER_DURATIONS;
    return options->grouping == BY_THREAD ? HT_GATHER_CALLS : HT_GATHER_PLACES;
}

static void keep_if_filled(struct table **tables, struct table table)
{
    if (table_rows(&table))
        arrput(*tables, table);
    else
        table_release(&table);
}

static bool make_tables(struct inputs *inputs, const struct options *options, uint64_t event,
                        struct table **tables, struct ht_error *err)
{
    static const enum grouping memory_views[] = {BY_LEVEL, BY_FUNCTION, BY_LINE, BY_DATA};

    if (options->annotate)
        return annotate(inputs, event, tables, err);
    if (options->mem && !options->grouped)
        for (size_t i = 0; i < HT_LENGTH(memory_views); i++)
            keep_if_filled(tables, access_table(inputs, event, memory_views[i]));
    else if (options->mem)
        keep_if_filled(tables, access_table(inputs, event, options->grouping));
    else if (options->grouping == BY_FUNCTION)
        keep_if_filled(tables, function_table(inputs->profile, event, inputs->job->function));
    else
        keep_if_filled(tables, group_table(inputs, event, options->grouping));
    return true;
}

static bool explain_no_table(const struct inputs *inputs, const struct options *options,
                             struct ht_error *err)
{
    if (options->mem && !hmlenu(inputs->profile->tables[HT_TABLE_ACCESSES]))
        return ht_fail(err, "no sample has a data address or a data source; record them with "
                            "x86-record -e mem-loads -d -W");
    if (inputs->job->function)
        return ht_fail(err, "nothing ran in a function named \"%s\"; decode report lists the names",
                       inputs->job->function);
    if (options->annotate)
        return ht_fail(err, "no function with a symbol ran, so there is none to annotate; "
                            "decode flow disassembles any code");
    return ht_fail(err, "there are no instructions or samples to report");
}

static bool arrange(struct table *tables, const struct options *options, struct ht_error *err)
{
    bool sorted = !options->by;

    for (size_t i = 0; i < arrlenu(tables); i++) {
        if (options->by)
            sorted |= table_sort(&tables[i], options->by);
        if (options->top)
            table_keep(&tables[i], options->top);
    }
    if (sorted)
        return true;
    ht_fail_usage(err, "--by %s names no column of this report, which has:", options->by);
    for (size_t i = 0; tables && i < arrlenu(tables->columns); i++)
        ht_fail_more(err, "  %s", tables->columns[i].key);
    return false;
}

/* Only the functions of a trace have times. */
static bool is_timed(const struct table *table)
{
    return table->event == HT_TRACE_EVENT && strcmp(table->kind, GROUPING_NAMES[BY_FUNCTION]) == 0;
}

static void print_text(struct inputs *inputs, const struct table *tables)
{
    struct ht_profile *profile = inputs->profile;
    HT_AUTO(losses_free) char **caveats = inputs_caveats(inputs);
    const uint64_t recordings = ht_profile_counter(profile, HT_TRACE_EVENT, HT_COUNTER_RECORDINGS);

    if (recordings > 1)
        printf("# %s recordings\n", ht_count(recordings).text);
    for (size_t i = 0; i < arrlenu(caveats); i++)
        printf("# %s\n", caveats[i]);
    for (size_t i = 0; i < arrlenu(tables); i++) {
        printf("%s# %s\n", i ? "\n" : "", tables[i].title);
        if (is_timed(&tables[i]))
            printf("# %s\n# * also ran where its call was not seen, which Calls leaves out\n",
                   clock_description(ht_profile_clock(profile)));
        table_print(&tables[i]);
    }
}

static void add_table(json_object *list, struct ht_profile *profile, const struct table *table)
{
    json_object *entry = json_add(list, NULL, json_object_new_object());
    const uint64_t event = table->event;

    json_add_text(entry, "kind", table->kind);
    json_add_text(entry, "title", table->title);
    json_add_text(entry, "event", event ? ht_profile_text(profile, event) : NULL);
    json_add_count(entry, event ? "period" : "instructions", event_weight(profile, event));
    if (event)
        json_add_count(entry, "samples", ht_profile_counter(profile, event, HT_COUNTER_SAMPLES));
    if (is_timed(table))
        json_add_text(entry, "time", ht_time_quality_name(ht_profile_clock(profile)));
    json_add(entry, "rows", table_rows_as_json(table));
}

static void print_json(struct ht_profile *profile, const struct table *tables)
{
    static const struct {
        const char *key;
        enum ht_counter counter;
    } counts[] = {
        {"recordings", HT_COUNTER_RECORDINGS},
        {"instructions", HT_COUNTER_INSTRUCTIONS},
        {"unknown_path_instructions", HT_COUNTER_UNKNOWN_PATH},
        {"lost_samples", HT_COUNTER_LOST_SAMPLES},
        {"lost_records", HT_COUNTER_LOST_RECORDS},
    };
    HT_AUTO(json_object_put) json_object *root = json_object_new_object();

    json_add_count(root, "version", JSON_VERSION);
    for (size_t i = 0; i < HT_LENGTH(counts); i++)
        json_add_count(root, counts[i].key,
                       ht_profile_counter(profile, HT_TRACE_EVENT, counts[i].counter));
    json_add(root, "emulated",
             json_object_new_boolean(
                 ht_profile_counter(profile, HT_TRACE_EVENT, HT_COUNTER_EMULATED) != 0));

    json_object *gaps = json_add(root, "gaps", json_object_new_object());
    for (unsigned cause = 0; cause < HT_GAP_CAUSES; cause++)
        json_add_count(gaps, ht_gap_name((enum ht_gap)cause),
                       ht_profile_counter(profile, HT_TRACE_EVENT, HT_COUNTER_GAPS + cause));

    json_object *list = json_add(root, "tables", json_object_new_array());
    for (size_t i = 0; i < arrlenu(tables); i++)
        add_table(list, profile, &tables[i]);
    json_print(root);
}

static bool show(struct job *job, void *context, struct ht_error *err)
{
    const struct options *options = context;
    AUTO_INPUTS struct inputs inputs = {0};
    HT_AUTO(tables_free) struct table *tables = NULL;

    if (job->function && options->grouping == BY_THREAD)
        return ht_fail_usage(err, "--function does not go with --sort thread; use --tid instead");
    if (!inputs_load(&inputs, job, parts_for(options), err))
        return false;

    HT_AUTO_ARRAY uint64_t *events = ht_profile_events(inputs.profile);
    for (size_t i = 0; i < arrlenu(events); i++)
        if (!make_tables(&inputs, options, events[i], &tables, err))
            return false;
    if (!tables)
        return explain_no_table(&inputs, options, err);
    if (!arrange(tables, options, err))
        return false;
    if (job->json)
        print_json(inputs.profile, tables);
    else
        print_text(&inputs, tables);
    return true;
}

const struct view view_report = {
    .name = "report",
    .purpose = "exact counts, calls and times by function, line, file or thread",
    .argp = &(const struct argp){.options = OPTIONS, .parser = parse},
    .options_size = sizeof(struct options),
    .takes_many = true,
    .takes_json = true,
    .takes_function = true,
    .show = show,
};
