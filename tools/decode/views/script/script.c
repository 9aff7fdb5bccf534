/* What perf script prints, for the pipelines that read it. */
#include "common/base/text.h"
#include "common/perfdata/read/shares.h"
#include "tools/decode/view.h"
#include "tools/decode/views/script/dlfilter.h"
#include "tools/decode/views/script/kinds.h"
#include "tools/decode/views/script/line.h"

enum {
    MOST_PLUGIN_ARGUMENTS = 256
};

struct options {
    const char *itrace;
    struct field_choice fields;
    bool nanoseconds;
    bool hide_stacks;
    bool no_inline;
    uint32_t max_stack;
    const char *comms;
    const char *plugin;
    bool list_plugins;
    size_t argument_count;
    char *arguments[MOST_PLUGIN_ARGUMENTS];
};

struct script {
    const struct job *job;
    const struct options *options;
    const struct ht_capture *capture;
    struct itrace itrace;
    struct kinds kinds;
    struct places places;
    struct printer printer;
    struct synthesis *synthesis;
    struct dlfilter *plugin;
    struct ht_selection late_selection; /* applied after the plug-in's first look */
    struct ht_sample_stack stack;
    struct ht_shares shares;
    bool failed;
    struct ht_error *err;
};

static bool is_listed(const char *list, const char *word)
{
    for (const char *end = list; *end; list = end + 1) {
        end = strchrnul(list, ',');
        if (strlen(word) == (size_t)(end - list) && ht_starts_with(list, word))
            return true;
    }
    return false;
}

static bool is_selected(struct script *script, const struct entry *entry)
{
    const struct ht_sample *sample = &entry->sample;
    const char *function = script->job->function;
    const char *comms = script->options->comms;

    if (function) {
        const struct ht_symbol *symbol =
            places_find(&script->places, entry->space, sample->ip)->symbol;
        if (!symbol || strcmp(symbol->name, function) != 0)
            return false;
    }
    if (comms && !is_listed(comms, ht_history_comm(script->capture->history, sample->thread.tid,
                                                   sample->sideband_time)))
        return false;
    return ht_selects(&script->late_selection, sample->thread.tid, sample->cpu, sample->time);
}

static void take_entry(void *context, const struct entry *entry)
{
    struct script *script = context;
    bool keep = is_selected(script, entry);

    if (script->plugin && !script->failed)
        script->failed = !dlfilter_judge(script->plugin, entry, &keep, script->err);
    if (keep && !script->failed)
        printer_print(&script->printer, entry);
}

static bool take_flow(void *context, struct ht_flow *flow, HT_UNUSED struct ht_error *err)
{
    struct script *script = context;

    synthesis_follow(script->synthesis, flow);
    return !script->failed && !ferror(stdout);
}

/* For a stack that it unwound by DWARF, perf shows the byte before each return address. */
static void point_into_calls(struct ht_stack_frame *frames)
{
    for (size_t i = 1; i < arrlenu(frames); i++)
        frames[i].address -= !frames[i - 1].kernel;
}

static bool take_sample(void *context, const struct ht_sample *sample,
                        HT_UNUSED struct ht_error *err)
{
    struct script *script = context;
    const struct ht_capture *capture = script->capture;
    struct entry entry = {
        .kind = &script->kinds.recorded[sample->event - capture->facts->events],
        .sample = *sample,
        .space =
            ht_history_space(capture->history, sample->thread.pid, sample->sideband_time, NULL),
    };

    if (entry.kind->has_stack && sample->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) {
        ht_sample_stack(capture->history, sample, script->options->max_stack, &script->stack);
        if (sample->user_stack.size)
            point_into_calls(script->stack.frames);
        entry.frames = script->stack.frames;
        entry.frame_count = arrlenu(script->stack.frames);
        if (script->stack.end != HT_STACK_COMPLETE && script->stack.end != HT_STACK_LIMIT)
            ht_warn(capture->notices, "some stacks are unfinished: %s",
                    ht_stack_end_reason(script->stack.end));
    }
    synthesis_enrich(script->synthesis, &entry);
    ht_shares_take(&script->shares, capture->recording, sample);
    for (size_t i = 0; i < arrlenu(script->shares.list); i++) {
        entry.sample.event = script->shares.list[i].event;
        entry.sample.period = script->shares.list[i].period;
        entry.kind = &script->kinds.recorded[entry.sample.event - capture->facts->events];
        take_entry(script, &entry);
    }
    return !script->failed && !ferror(stdout);
}

static bool choose_entries(struct script *script, struct ht_error *err)
{
    const struct options *options = script->options;
    const struct ht_capture *capture = script->capture;
    struct itrace *itrace = &script->itrace;

    if (!itrace_parse(itrace,
                      options->itrace
                          ?: capture->trace ? capture->arch->default_itrace
                                            : "",
                      err))
        return false;
    if (options->hide_stacks)
        itrace->call_stack = itrace->call_stack_of_samples = 0;
    if (options->max_stack) {
        itrace->call_stack = HT_MIN(itrace->call_stack, options->max_stack);
        itrace->call_stack_of_samples = HT_MIN(itrace->call_stack_of_samples, options->max_stack);
    }
    return kinds_set_up(&script->kinds, capture, itrace, &options->fields, !options->hide_stacks,
                        err);
}

static bool run(struct script *script, struct job *job, struct ht_capture *capture,
                struct ht_error *err)
{
    const struct options *options = script->options;
    HT_AUTO_ARRAY char **arguments = NULL;

    for (size_t i = 0; i < options->argument_count; i++)
        arrput(arguments, options->arguments[i]);
    if (options->plugin &&
        !(script->plugin = dlfilter_start(options->plugin, arguments, &script->places, err)))
        return false;

    const bool early = script->plugin && dlfilter_looks_early(script->plugin);
    if (early) {
        script->late_selection = job->run.selection;
        job->run.selection = (struct ht_selection){0};
    }
    script->printer = (struct printer){&script->places, options->nanoseconds, !options->no_inline,
                                       .name_width = script->kinds.name_width};
    script->synthesis = synthesis_new(
        &(struct synthesis_setup){capture, &script->itrace, script->kinds.made,
                                  script->kinds.all_fields & FIELD_CALLINDENT, take_entry, script});

    bool well = job_run(job, capture,
                        &(struct ht_consumer){script, take_flow, .sample = take_sample}, NULL, err);
    synthesis_finish(script->synthesis);
    well &= !script->failed;
    if (script->plugin)
        well &= dlfilter_stop(script->plugin, well ? err : &(struct ht_error){0});
    if (early)
        job->run.selection = script->late_selection;
    printer_release(&script->printer);
    arrfree(script->stack.frames);
    ht_shares_release(&script->shares);
    return well;
}

static bool show(struct job *job, void *own, struct ht_error *err)
{
    const struct options *options = own;

    if (options->list_plugins) {
        dlfilter_list();
        return true;
    }
    HT_AUTO(ht_capture_close) struct ht_capture *capture = job_open(job, job->input.path, err);
    HT_AUTO_FREE struct script *script = HT_NEW(struct script);
    if (!capture)
        return false;
    script->job = job;
    script->options = options;
    script->capture = script->places.capture = capture;
    script->err = err;

    const bool shown = choose_entries(script, err) && run(script, job, capture, err);
    kinds_release(&script->kinds);
    return shown;
}

enum {
    KEY_FIELDS = 'F',
    KEY_HIDE_STACKS = 'G',
    KEY_COMMS = 'c',
    KEY_ITRACE = 0x100,
    KEY_NS,
    KEY_MAX_STACK,
    KEY_NO_INLINE,
    KEY_CALL_TRACE,
    KEY_INSN_TRACE,
    KEY_DLFILTER,
    KEY_DLARG,
    KEY_LIST_DLFILTERS,
};

static bool parse_option(struct options *options, int key, char *text, struct ht_error *err)
{
    uint64_t number = 0;

    switch (key) {
    case KEY_ITRACE:
        options->itrace = text;
        return itrace_parse(&(struct itrace){0}, text ?: "", err);
    case KEY_FIELDS:
        return fields_parse(&options->fields, text, err);
    case KEY_CALL_TRACE:
        options->itrace = "cewp";
        options->nanoseconds = true;
        return fields_parse(&options->fields, "-ip,-addr,-event,-period,+callindent", err);
    case KEY_INSN_TRACE:
        options->itrace = "i1i";
        options->nanoseconds = true;
        return fields_parse(&options->fields, "+insn,-event,-period", err);
    case KEY_MAX_STACK:
        if (!ht_parse_number(text, &number) || !number || number > UINT16_MAX)
            return ht_fail_usage(err, "--max-stack takes a number from 1 to 65535; not \"%s\"",
                                 text);
        options->max_stack = (uint32_t)number;
        break;
    case KEY_DLARG:
        if (options->argument_count == MOST_PLUGIN_ARGUMENTS)
            return ht_fail_usage(err, "a plug-in takes at most %d arguments",
                                 MOST_PLUGIN_ARGUMENTS);
        options->arguments[options->argument_count++] = text;
        break;
    case KEY_NS:
        options->nanoseconds = true;
        break;
    case KEY_HIDE_STACKS:
        options->hide_stacks = true;
        break;
    case KEY_NO_INLINE:
        options->no_inline = true;
        break;
    case KEY_COMMS:
        options->comms = text;
        break;
    case KEY_DLFILTER:
        options->plugin = text;
        break;
    case KEY_LIST_DLFILTERS:
        options->list_plugins = true;
        break;
    default:
        return false;
    }
    return true;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct ht_error err = {0};

    if (parse_option(state->input, key, text, &err))
        return 0;
    if (err.kind)
        argp_error(state, "%s", err.message);
    return ARGP_ERR_UNKNOWN;
}

static const struct argp_option option_table[] = {
    {"itrace", KEY_ITRACE, "LETTERS", OPTION_ARG_OPTIONAL,
     "what to show of trace: i[PERIOD] instructions, b branches, c calls, r returns, x "
     "transactions, "
     "w PTWRITE, p power, e gaps; g[N] adds call stacks and l[N] branch stacks, and G and L add "
     "them to samples; sN skips the first N",
     0},
    {"fields", KEY_FIELDS, "FIELDS", 0, "the columns, or +FIELD,-FIELD to change the usual ones",
     0},
    {"ns", KEY_NS, NULL, 0, "show time in nanoseconds", 0},
    {"max-stack", KEY_MAX_STACK, "N", 0, "show at most N frames", 0},
    {"hide-call-graph", KEY_HIDE_STACKS, NULL, 0, "show no call stacks", 0},
    {"no-inline", KEY_NO_INLINE, NULL, 0, "leave inlined functions out of stacks", 0},
    {"comms", KEY_COMMS, "LIST", 0, "only threads with these names", 0},
    {"call-trace", KEY_CALL_TRACE, NULL, 0, "calls, indented by depth", 0},
    {"insn-trace", KEY_INSN_TRACE, NULL, 0, "every instruction, with its bytes", 0},
    {"dlfilter", KEY_DLFILTER, "FILE", 0, "filter through a plug-in made for perf", 0},
    {"dlarg", KEY_DLARG, "TEXT", 0, "an argument for the plug-in; repeatable", 0},
    {"list-dlfilters", KEY_LIST_DLFILTERS, NULL, 0, "list the plug-ins here and in perf's folder",
     0},
    {0},
};

const struct view view_script = {
    .name = "script",
    .purpose = "what perf script prints",
    .argp = &(const struct argp){.options = option_table, .parser = parse},
    .options_size = sizeof(struct options),
    .takes_function = true,
    .show = show,
};
