#include "common/flow/itinerary.h"

#include "common/base/heap.h"

struct source {
    void *cutter;
    struct ht_segment *next; /* cut already, so that its start time is known */
};

struct ht_itinerary {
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

static void advance(struct ht_itinerary *itinerary, size_t number)
{
    const struct ht_decode_arch *arch = itinerary->capture->arch;
    const struct ht_selection *selection = &itinerary->options->selection;
    struct source *source = &itinerary->sources[number];

    while ((source->next = arch->cut(source->cutter))) {
        const uint64_t start = source->next->not_before;
        itinerary->cut_bytes += source->next->input_bytes;
        if (is_selected(selection, source->next)) {
            ht_heap_push(&itinerary->waiting, (struct ht_heap_entry){start, number, number});
            return;
        }
        arch->segment_free(HT_STEAL(source->next));
        if (!ht_selects_time(selection, start, UINT64_MAX))
            break;
    }
    arch->cutter_destroy(HT_STEAL(source->cutter));
}

struct ht_itinerary *ht_itinerary_new(const struct ht_capture *capture,
                                      const struct ht_run_options *options)
{
    struct ht_itinerary *itinerary = HT_NEW(struct ht_itinerary);
    const struct ht_time_range wanted = options->selection.by_time
                                            ? options->selection.time
                                            : (struct ht_time_range){0, UINT64_MAX};

    *itinerary = (struct ht_itinerary){.capture = capture, .options = options};
    for (size_t number = 0; capture->trace && number < capture->trace->sources; number++) {
        arrput(
            itinerary->sources,
            ((struct source){capture->arch->cutter_create(capture->trace, number, wanted), NULL}));
        advance(itinerary, number);
    }
    return itinerary;
}

void ht_itinerary_free(struct ht_itinerary *itinerary)
{
    for (size_t i = 0; i < arrlenu(itinerary->waiting); i++) {
        const struct source *source = &itinerary->sources[itinerary->waiting[i].number];
        itinerary->capture->arch->segment_free(source->next);
        itinerary->capture->arch->cutter_destroy(source->cutter);
    }
    arrfree(itinerary->sources);
    arrfree(itinerary->waiting);
    free(itinerary);
}

struct ht_segment *ht_itinerary_next(struct ht_itinerary *itinerary)
{
    if (!arrlenu(itinerary->waiting))
        return NULL;

    const size_t number = ht_heap_pop(itinerary->waiting).number;
    struct ht_segment *segment = itinerary->sources[number].next;
    advance(itinerary, number);
    if (itinerary->capture->recording &&
        itinerary->cut_bytes - itinerary->shed_at >= HT_SHED_BYTES) {
        ht_recording_shed(itinerary->capture->recording);
        itinerary->shed_at = itinerary->cut_bytes;
    }
    if (itinerary->options->progress)
        itinerary->options->progress(itinerary->cut_bytes, itinerary->capture->trace->bytes);
    return segment;
}
