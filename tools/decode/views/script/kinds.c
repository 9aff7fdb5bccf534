#include "tools/decode/views/script/kinds.h"

#include "common/base/containers.h"
#include "common/perfdata/read/event_name.h"

/* perf's numbers for the events that exist only in trace. */
static const struct {
    const char *name;
    uint64_t config;
} synthesised[MADE_KINDS] = {
    [MADE_MESSAGE] = {"ptwrite", 0},
    [MADE_POWER + HT_POWER_WAIT] = {"mwait", 1},
    [MADE_POWER + HT_POWER_SLEEP] = {"pwre", 2},
    [MADE_POWER + HT_POWER_STOP] = {"exstop", 3},
    [MADE_POWER + HT_POWER_WAKE] = {"pwrx", 4},
    [MADE_POWER + HT_POWER_FREQUENCY] = {"cbr", 5},
    [MADE_SYNC] = {"psb", 6},
};

/* Made-up events take after the one that recorded the trace, which is the first of a PMU's own. */
static struct perf_event_attr model_attr(const struct ht_capture *capture)
{
    const struct ht_recording_facts *facts = capture->facts;
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_HARDWARE,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD |
                       (capture->trace->timed ? PERF_SAMPLE_TIME : 0),
        .exclude_guest = !facts,
    };

    for (size_t i = facts ? arrlenu(facts->events) : 0; i-- > 0;) {
        const struct perf_event_attr *traced = &facts->events[i].attr;
        if (traced->type >= PERF_TYPE_MAX) {
            attr.exclude_user = traced->exclude_user;
            attr.exclude_kernel = traced->exclude_kernel;
            attr.exclude_hv = traced->exclude_hv;
            attr.exclude_host = traced->exclude_host;
            attr.exclude_guest = traced->exclude_guest;
        }
    }
    if (facts && arrlenu(facts->rings) && facts->rings[0].cpu != HT_UNKNOWN_ID)
        attr.sample_type |= PERF_SAMPLE_CPU;
    return attr;
}

static bool is_wanted(enum made_kind made, const struct itrace *itrace,
                      const struct ht_trace *trace)
{
    switch (made) {
    case MADE_BRANCH:
        return itrace->branches;
    case MADE_INSTRUCTION:
        return itrace->instructions;
    case MADE_TRANSACTION:
        return itrace->transactions;
    case MADE_MESSAGE:
        return itrace->messages;
    default:
        return itrace->power && trace->reports_power;
    }
}

static struct ht_recorded_event made_event(enum made_kind made, struct perf_event_attr attr,
                                           const struct itrace *itrace)
{
    if (made == MADE_BRANCH) {
        attr.config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
        attr.sample_period = 1;
        attr.sample_type |= PERF_SAMPLE_ADDR;
        return (struct ht_recorded_event){.attr = attr, .name = ht_event_name_of(&attr)};
    }
    attr.sample_type |= (itrace->call_stack ? PERF_SAMPLE_CALLCHAIN : 0) |
                        (itrace->branch_stack ? PERF_SAMPLE_BRANCH_STACK : 0);
    if (synthesised[made].name) {
        attr.type = TYPE_SYNTHESISED;
        attr.config = synthesised[made].config;
        return (struct ht_recorded_event){.attr = attr,
                                          .name = ht_copy_string(synthesised[made].name)};
    }
    attr.config = PERF_COUNT_HW_INSTRUCTIONS;
    attr.sample_period = itrace->period;
    return (struct ht_recorded_event){.attr = attr,
                                      .name = made == MADE_TRANSACTION
                                                  ? ht_copy_string("transactions")
                                                  : ht_event_name_of(&attr)};
}

/* Returns the name of a field that was asked for and that the event lacks, or NULL. */
static const char *complete(struct kinds *kinds, struct kind *kind,
                            const struct field_choice *choice, bool with_stacks)
{
    const struct perf_event_attr *attr = &kind->event.attr;
    const char *lacking = NULL;

    kind->is_branch = attr->type == PERF_TYPE_HARDWARE &&
                      attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS && attr->sample_period == 1;
    kind->has_stack = with_stacks && attr->sample_type & PERF_SAMPLE_CALLCHAIN;
    kind->fields = fields_for(choice, attr, kind->is_branch, &lacking);
    kinds->all_fields |= kind->fields;
    kinds->name_width = HT_MAX(kinds->name_width, strlen(kind->event.name));
    return lacking;
}

bool kinds_set_up(struct kinds *kinds, const struct ht_capture *capture,
                  const struct itrace *itrace, const struct field_choice *choice, bool with_stacks,
                  struct ht_error *err)
{
    const struct ht_recording_facts *facts = capture->facts;
    const char *lacking = NULL;
    bool satisfied = false;
    uint64_t counter = 0;

    for (size_t i = 0; facts && i < arrlenu(facts->events); i++) {
        struct kind kind = {.event = facts->events[i]};
        if (itrace->call_stack_of_samples)
            kind.event.attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
        const char *missing = complete(kinds, &kind, choice, with_stacks);
        satisfied |= !missing;
        lacking = lacking ?: missing;
        arrput(kinds->recorded, kind);
    }
    for (enum made_kind made = 0; capture->trace && made < MADE_KINDS; made++) {
        if (is_wanted(made, itrace, capture->trace)) {
            kinds->made[made].event = made_event(made, model_attr(capture), itrace);
            complete(kinds, &kinds->made[made], choice, with_stacks);
        }
    }

    if (kinds->all_fields & FIELD_TSC &&
        !(facts && ht_recording_time_to_counter(capture->recording, 0, &counter)))
        return ht_fail(err, "-F tsc: %s does not say how its time relates to the counter",
                       capture->input.path);
    if (capture->trace && !capture->trace->timed &&
        (kinds->made[MADE_BRANCH].fields | kinds->made[MADE_INSTRUCTION].fields) & FIELD_TIME)
        ht_warn(capture->notices, "the trace has no timestamps, so its times are shown as 0");
    return capture->trace || satisfied || !lacking ||
           ht_fail(err, "-F %s: the samples of %s were recorded without it", lacking,
                   capture->input.path);
}

void kinds_release(struct kinds *kinds)
{
    for (size_t made = 0; made < MADE_KINDS; made++)
        free((char *)kinds->made[made].event.name);
    arrfree(kinds->recorded);
}
