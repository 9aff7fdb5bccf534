#include "common/flow/run.h"
#include "include/hwtrace/hwtrace.h"
#include "tools/architectures/architectures.h"
#include "tools/library/last_error.h"

struct ht_reader {
    char *path;
    struct ht_input input;
    struct ht_notices *notices;
    struct ht_capture *capture;
    unsigned jobs;
};

struct walk {
    const struct ht_capture *capture;
    ht_visit_fn *visit;
    void *context;
    bool stopped;
};

_Static_assert(sizeof(struct ht_space) <= sizeof(((struct ht_item *)0)->space),
               "an item holds a space");

static const char **vector_of(const char *const *list)
{
    const char **vector = NULL;

    for (; list && *list; list++)
        arrput(vector, *list);
    return vector;
}

/* A caller built against a later version may only leave what we do not know at zero. */
static bool copy_options(const struct ht_reader_options *given, struct ht_reader_options *options)
{
    if (!given)
        return true;
    memcpy(options, given, HT_MIN(given->size, sizeof(*options)));
    for (size_t i = sizeof(*options); i < given->size; i++)
        if (((const char *)given)[i])
            return false;
    return given->size >= sizeof(given->size);
}

struct ht_reader *ht_reader_open(const char *path, const struct ht_reader_options *given)
{
    struct ht_reader_options options = {0};
    struct ht_error err;

    if (!copy_options(given, &options)) {
        last_error_say("the options have no size, or ask for something that this version lacks");
        return NULL;
    }
    struct ht_reader *reader = HT_NEW(struct ht_reader);
    reader->path = ht_copy_string(path);
    reader->input = (struct ht_input){
        .path = reader->path,
        .search = {options.symfs, vector_of(options.binaries), options.vmlinux, options.kallsyms,
                   known_abis},
        .raw = options.raw,
        .framing = options.tpiu       ? HT_FRAMING_PORT
                   : options.unframed ? HT_FRAMING_NONE
                                      : HT_FRAMING_DEFAULT,
        .core = options.core,
        .registers = vector_of(options.registers),
        .images = vector_of(options.images),
        .image_lists = vector_of(options.image_lists),
    };
    reader->jobs = HT_MIN(options.jobs, (unsigned)HT_MOST_JOBS);
    reader->notices = ht_notices_new(options.warn, options.warn_context);
    reader->capture = ht_capture_open(&reader->input, known_architectures, reader->notices, &err);
    if (reader->capture)
        return reader;
    ht_reader_close(reader);
    last_error_say(err.message);
    return NULL;
}

void ht_reader_close(struct ht_reader *reader)
{
    if (!reader)
        return;
    if (reader->capture)
        ht_capture_close(reader->capture);
    ht_notices_free(reader->notices);
    ht_input_release(&reader->input);
    free(reader->path);
    free(reader);
}

bool ht_reader_emulated(const struct ht_reader *reader)
{
    return reader->capture->facts && reader->capture->facts->emulated;
}

static struct ht_item item_in(enum ht_item_kind kind, struct ht_thread thread, int32_t cpu,
                              struct ht_space space, uint64_t time)
{
    struct ht_item item = {sizeof(item), kind, thread.pid, thread.tid, cpu, .time = time};

    memcpy(item.space, &space, sizeof(space));
    return item;
}

static bool offer(struct walk *walk, const struct ht_item *item)
{
    walk->stopped = walk->visit(walk->context, item) != 0;
    return !walk->stopped;
}

static struct ht_item item_of(enum ht_item_kind kind, const struct ht_flow *flow)
{
    return item_in(kind, flow->thread, flow->cpu, flow->space,
                   flow->quality >= HT_TIME_INTERPOLATED ? flow->time : 0);
}

static bool take_flow(void *context, struct ht_flow *flow, HT_UNUSED struct ht_error *err)
{
    struct ht_item item = item_of(HT_ITEM_BLOCK, flow);

    for (struct ht_run run; ht_flow_next(flow, &run); item = item_of(HT_ITEM_BLOCK, flow)) {
        for (size_t i = 0; i < run.count; i++) {
            const struct ht_block *block = ht_block_of(flow->blocks, run.steps[i]);
            item.address = block->address;
            item.end = ht_block_end(block);
            item.instructions = block->instructions;
            item.taken = run.steps[i] & HT_STEP_TAKEN && block->branch > HT_BRANCH_WAYPOINT;
            if (!offer(context, &item))
                return false;
        }
        if (run.event &&
            (run.event->kind == HT_EVENT_GAP || run.event->kind == HT_EVENT_UNKNOWN_PATH)) {
            item = item_of(HT_ITEM_GAP, flow);
            item.address = run.event->address;
            item.name =
                run.event->kind == HT_EVENT_GAP ? ht_gap_name(run.event->gap) : "unknown_path";
            if (!offer(context, &item))
                return false;
        }
    }
    return true;
}

static bool take_sample(void *context, const struct ht_sample *sample,
                        HT_UNUSED struct ht_error *err)
{
    const struct ht_history *history = ((struct walk *)context)->capture->history;
    struct ht_item item = item_in(
        HT_ITEM_SAMPLE, sample->thread, sample->cpu,
        ht_history_space(history, sample->thread.pid, sample->sideband_time, NULL), sample->time);

    item.address = sample->ip;
    item.name = sample->event->name;
    item.period = sample->period;
    item.data_address = sample->address;
    item.weight = sample->weight;
    return offer(context, &item);
}

int ht_reader_walk(struct ht_reader *reader, ht_visit_fn *visit, void *context)
{
    struct walk walk = {reader->capture, visit, context, false};
    const struct ht_consumer consumer = {&walk, take_flow, take_sample, .count_loosely = true};
    HT_AUTO_TOTALS struct ht_totals totals = {0};
    struct ht_error err;

    if (!ht_run(reader->capture, &(struct ht_run_options){.jobs = reader->jobs}, &consumer, &totals,
                &err))
        return last_error_say(err.message);
    return walk.stopped;
}

int ht_reader_locate(struct ht_reader *reader, const struct ht_item *item, uint64_t address,
                     struct ht_location *location)
{
    struct ht_source_line source = {0};
    struct ht_space space;

    memcpy(&space, item->space, sizeof(space));
    const struct ht_region *region = ht_history_region(reader->capture->history, space, address);
    if (location->size < sizeof(location->size))
        return last_error_say("the location has no size");
    if (!region)
        return last_error_say("nothing is mapped at that address");

    const uint64_t offset = ht_region_offset(region, address);
    const struct ht_symbol *symbol = ht_image_symbol(region->image, offset);
    const bool has_line = ht_image_line(region->image, offset, &source);
    const struct ht_location found = {
        .size = location->size,
        .file = ht_image_name(region->image),
        .file_offset = offset,
        .function = symbol ? symbol->name : NULL,
        .function_offset = symbol ? offset - symbol->offset : 0,
        .source = has_line ? source.file : NULL,
        .line = has_line ? source.line : 0,
        .problem = ht_image_problem(region->image),
    };
    memset(location, 0, found.size);
    memcpy(location, &found, HT_MIN(found.size, sizeof(found)));
    return 0;
}

static const char no_conversion[] = "the input does not say how its time relates to the counter";

int ht_reader_counter_to_time(const struct ht_reader *reader, uint64_t counter, uint64_t *time)
{
    const struct ht_recording *recording = reader->capture->recording;

    return recording && ht_recording_time_from_counter(recording, counter, time)
               ? 0
               : last_error_say(no_conversion);
}

int ht_reader_time_to_counter(const struct ht_reader *reader, uint64_t time, uint64_t *counter)
{
    const struct ht_recording *recording = reader->capture->recording;

    return recording && ht_recording_time_to_counter(recording, time, counter)
               ? 0
               : last_error_say(no_conversion);
}
