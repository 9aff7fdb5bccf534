/* The call tree in the order that it ran. */
#include "tools/decode/views/calls/playback.h"
#include "tools/decode/views/report/inputs.h"

enum {
    KEY_DEPTH = 0x400,
    KEY_MIN_DURATION,
    MOST_INDENTED_LEVELS = 64, /* deeper calls show their depth as a number */
};

enum duration_unit {
    ANY_UNIT,
    IN_NANOSECONDS,
};

struct options {
    uint64_t depth;
    uint64_t least_duration;
    enum duration_unit unit;
};

static bool parse_duration(const char *text, struct options *options)
{
    static const struct {
        const char *name;
        uint64_t in_a_second;
    } units[] = {{"ns", 1000000000}, {"us", 1000000}, {"µs", 1000000}, {"ms", 1000}, {"s", 1}};
    const size_t digits = strspn(text, " 0123456789.");
    HT_AUTO_FREE char *number = ht_format("%.*s", (int)digits, text);

    options->unit = text[digits] ? IN_NANOSECONDS : ANY_UNIT;
    if (options->unit == ANY_UNIT)
        return ht_parse_number(ht_trim(number), &options->least_duration);
    for (size_t i = 0; i < HT_LENGTH(units); i++) {
        if (strcasecmp(text + digits, units[i].name) == 0 &&
            ht_parse_seconds(ht_trim(number), &options->least_duration)) {
            options->least_duration /= units[i].in_a_second;
            return true;
        }
    }
    return false;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct options *options = state->input;

    if (key == KEY_DEPTH) {
        if (!ht_parse_number(text, &options->depth) || !options->depth ||
            options->depth > UINT32_MAX)
            argp_error(state, "--depth takes a number of levels from 1, not \"%s\"", text);
    } else if (key == KEY_MIN_DURATION) {
        if (!parse_duration(text, options))
            argp_error(state, "--min-duration takes a time such as 2.5us, or a number, not \"%s\"",
                       text);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_option OPTIONS[] = {
    {NULL, 0, NULL, 0, "Calls:", 0},
    {"depth", KEY_DEPTH, "N", 0, "at most N levels, counted from --function if that is given", 0},
    {"min-duration", KEY_MIN_DURATION, "TIME", 0,
     "only calls this long: a time in ns, us, ms or s, or a number in the trace's own unit", 0},
    {0},
};

struct listing {
    const struct ht_history *history;
    struct ht_timeline *timeline;
    const struct ht_timeline_facts *facts;
    bool emulated;
    bool begun;
    uint32_t thread; /* of the last line */
};

static void print_heading(const struct listing *listing)
{
    if (listing->emulated)
        puts("# " EMULATED_CAVEAT);
    printf("# %s\n", clock_description(listing->facts->clock));
    if (listing->facts->clock)
        printf("#%19s %11s %13s  Function\n", "Start", "Duration", "Instructions");
    else
        printf("#%14s %13s  Function\n", "Start", "Instructions");
}

/* `start` and `closed` may be NULL. */
static void print_columns(struct listing *listing, uint32_t thread, const uint64_t *start,
                          const struct ht_call *closed)
{
    const enum ht_time_quality clock = listing->facts->clock;
    struct ht_figure (*const point)(uint64_t) = clock > HT_TIME_TICKS ? ht_seconds : ht_count;
    struct ht_figure (*const length)(uint64_t) = clock > HT_TIME_TICKS ? ht_duration : ht_count;

    if (!listing->begun)
        print_heading(listing);
    if (!listing->begun || thread != listing->thread) {
        HT_AUTO_FREE char *label = thread_label(listing->history, &listing->facts->threads[thread]);
        printf("== %s\n", label);
    }
    listing->begun = true;
    listing->thread = thread;

    printf("%*s ", clock ? 20 : 15, start ? point(*start).text : "");
    if (clock)
        printf("%11s ", closed ? length(closed->end - closed->start).text : "");
    printf("%13s  ", closed ? ht_count(closed->instructions).text : "");
}

static void print_call(const struct listing *listing, const struct ht_call *call,
                       const char *before, const char *after)
{
    const bool starts = !call->opened;

    printf("%*s", 2 * (int)HT_MIN(call->depth, MOST_INDENTED_LEVELS), "");
    if (call->depth > MOST_INDENTED_LEVELS)
        printf("(%u) ", call->depth);
    printf("%s%s%s%s%s%s%s\n", before, ht_timeline_name(listing->timeline, call->function),
           starts && call->flags & HT_FRAME_INFERRED ? " [inferred]" : "",
           starts && call->flags & HT_FRAME_TAIL ? " [jumped to]" : "",
           starts && call->flags & HT_FRAME_INTERRUPT ? " [handler]" : "",
           call->flags & HT_FRAME_UNFINISHED ? " [unfinished]" : "", after);
}

static void open_call(void *context, const struct ht_call *call)
{
    print_columns(context, call->thread, &call->start, NULL);
    print_call(context, call, "", " {");
}

static void close_call(void *context, const struct ht_call *call)
{
    print_columns(context, call->thread, call->opened ? NULL : &call->start, call);
    print_call(context, call, call->opened ? "} " : "", "");
}

static void print_gap(void *context, uint32_t thread, uint64_t time, enum ht_gap cause)
{
    print_columns(context, thread, &time, NULL);
    printf("-- gap: %s --\n", ht_gap_name(cause));
}

static bool show(struct job *job, void *context, struct ht_error *err)
{
    const struct options *options = context;
    HT_AUTO(ht_capture_close) struct ht_capture *capture = job_open(job, job->input.path, err);
    if (!capture)
        return false;

    HT_AUTO(ht_timeline_free)
    struct ht_timeline *timeline =
        ht_timeline_new(capture, job->function, (uint32_t)options->depth);
    struct playback playback = {job, capture, timeline, .out = stdout};
    if (!playback_survey(&playback, err))
        return false;

    const struct ht_timeline_facts *facts = ht_timeline_facts(timeline);

    if (!facts->calls)
        return ht_fail(
            err, "%s has no traced instructions, and so no calls; decode report shows samples",
            job->input.path);
    if (options->unit == IN_NANOSECONDS && facts->clock < HT_TIME_INTERPOLATED)
        return ht_fail_usage(err,
                             "--min-duration is a time, but this trace has none in seconds; give a "
                             "bare number of %s",
                             facts->clock ? "ticks" : "instructions");

    struct listing listing = {capture->history, timeline, facts,
                              .emulated = capture->facts && capture->facts->emulated};
    const struct ht_timeline_player player = {&listing, open_call, close_call, print_gap,
                                              options->least_duration};
    if (!playback_run(&playback, &player, err))
        return false;
    if (!listing.begun)
        ht_warn(job->notices, "no call is as long as --min-duration");
    return true;
}

const struct view view_calls = {
    .name = "calls",
    .purpose = "the call tree in the order that it ran, with durations",
    .argp = &(const struct argp){.options = OPTIONS, .parser = parse},
    .options_size = sizeof(struct options),
    .takes_function = true,
    .show = show,
};
