#include "common/flow/plan.h"

#include "common/base/heap.h"

struct source {
    void *cutter;
    struct ht_segment *next; /* cut already, so that its start time is known */
};

struct ht_plan {
    const struct ht_capture *capture;
    const struct ht_run_options *options;
    struct source *sources; /* a vector */
    struct ht_heap_entry *waiting;
    uint64_t cut_bytes;
    uint64_t shed_at; /* that count when mapped input was last let go of */
};

static bool is_selected(const struct ht_selection *selection, const struct ht_segment *segment)
{
    return ht_selects_id(selection->cpus, segment->cpu) &&
           ht_selects_time(selection, segment->not_before, segment->not_after);
}

static void advance(struct ht_plan *plan, size_t number)
{
    const struct ht_decode_arch *arch = plan->capture->arch;
    const struct ht_selection *selection = &plan->options->selection;
    struct source *source = &plan->sources[number];

    while ((source->next = arch->cut(source->cutter))) {
        const uint64_t start = source->next->not_before;
        plan->cut_bytes += source->next->input_bytes;
        if (is_selected(selection, source->next)) {
            ht_heap_push(&plan->waiting, (struct ht_heap_entry){start, number, number});
            return;
        }
        arch->segment_free(HT_STEAL(source->next));
        if (!ht_selects_time(selection, start, UINT64_MAX))
            break;
    }
    arch->cutter_destroy(HT_STEAL(source->cutter));
}

struct ht_plan *ht_plan_new(const struct ht_capture *capture, const struct ht_run_options *options)
{
    struct ht_plan *plan = HT_NEW(struct ht_plan);
    const struct ht_time_range wanted = options->selection.by_time
                                            ? options->selection.time
                                            : (struct ht_time_range){0, UINT64_MAX};

    *plan = (struct ht_plan){.capture = capture, .options = options};
    for (size_t number = 0; capture->trace && number < capture->trace->sources; number++) {
        arrput(
            plan->sources,
            ((struct source){capture->arch->cutter_create(capture->trace, number, wanted), NULL}));
        advance(plan, number);
    }
    return plan;
}

void ht_plan_free(struct ht_plan *plan)
{
    for (size_t i = 0; i < arrlenu(plan->waiting); i++) {
        const struct source *source = &plan->sources[plan->waiting[i].number];
        plan->capture->arch->segment_free(source->next);
        plan->capture->arch->cutter_destroy(source->cutter);
    }
    arrfree(plan->sources);
    arrfree(plan->waiting);
    free(plan);
}

struct ht_segment *ht_plan_next(struct ht_plan *plan)
{
    if (!arrlenu(plan->waiting))
        return NULL;

    const size_t number = ht_heap_pop(plan->waiting).number;
    struct ht_segment *segment = plan->sources[number].next;
    advance(plan, number);
    if (plan->capture->recording && plan->cut_bytes - plan->shed_at >= HT_SHED_BYTES) {
        ht_recording_shed(plan->capture->recording);
        plan->shed_at = plan->cut_bytes;
    }
    if (plan->options->progress)
        plan->options->progress(plan->cut_bytes, plan->capture->trace->bytes);
    return segment;
}
