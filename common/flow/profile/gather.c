#include "common/flow/profile/gather.h"

#include "common/base/text.h"
#include "common/flow/instructions.h"
#include "common/flow/profile/branches.h"
#include "common/flow/profile/memory_access.h"
#include "common/flow/stack/stacks.h"
#include "common/perfdata/read/shares.h"
#include "common/symbols/sample_stack.h"

enum {
    MOST_LISTED_FILES = 4
};

struct ht_gather {
    struct ht_importer importer;
    struct ht_profile *profile;
    struct ht_capture *capture;
    unsigned parts;

    struct ht_stacks *stacks; /* NULL without HT_GATHER_CALLS */
    struct ht_call_tree tree;
    struct ht_event_tree *sampled_trees; /* a hash table; their functions are the profile's */
    struct ht_durations durations;
    struct ht_branches branches;
    struct ht_sample_stack sample_stack;
    struct ht_shares shares;
    struct nameless_samples {
        struct ht_image *key;
        uint64_t value;
    } * nameless; /* a hash table */
};

struct ht_gather *ht_gather_new(struct ht_profile *profile, struct ht_capture *capture,
                                unsigned parts, ht_architecture_fn *architecture)
{
    struct ht_gather *gather = HT_NEW(struct ht_gather);
    const struct ht_stacks_options options = {
        .history = capture->history,
        .timed = parts & HT_GATHER_DURATIONS,
        .notices = capture->notices,
        .tree = &gather->tree,
        .durations = parts & HT_GATHER_DURATIONS ? &gather->durations : NULL,
    };

    *gather = (struct ht_gather){
        .importer = {.profile = profile, .arch = capture->arch, .architecture = architecture},
        .profile = profile,
        .capture = capture,
        .parts = parts,
        .stacks = parts & HT_GATHER_CALLS ? ht_stacks_new(&options) : NULL,
    };
    return gather;
}

void ht_gather_free(struct ht_gather *gather)
{
    if (gather->stacks)
        ht_stacks_free(gather->stacks);
    ht_call_tree_release(&gather->tree);
    for (size_t i = 0; i < hmlenu(gather->sampled_trees); i++)
        ht_call_tree_release(&gather->sampled_trees[i].value);
    hmfree(gather->sampled_trees);
    hmfree(gather->nameless);
    ht_durations_release(&gather->durations);
    ht_branches_release(&gather->branches);
    ht_importer_release(&gather->importer);
    arrfree(gather->sample_stack.frames);
    ht_shares_release(&gather->shares);
    free(gather);
}

static bool take_flow(void *context, struct ht_flow *flow, HT_UNUSED struct ht_error *err)
{
    struct ht_gather *gather = context;

    if (gather->parts & HT_GATHER_BRANCHES)
        ht_branches_follow(&gather->branches, *flow);
    if (gather->stacks)
        ht_stacks_follow(gather->stacks, flow);
    return true;
}

static void add_thread(struct ht_gather *gather, uint64_t event, struct ht_thread thread,
                       uint64_t time, union ht_row_value counts)
{
    const char *comm = ht_history_comm(gather->capture->history, thread.tid, time);
    const union ht_row_key key = {.thread = {event, (uint32_t)thread.pid, (uint32_t)thread.tid,
                                             ht_profile_intern(gather->profile, comm)}};

    ht_profile_add(gather->profile, HT_TABLE_THREADS, key, counts);
}

/* `leaf` is the function of the sampled instruction. */
static void add_sample_stack(struct ht_gather *gather, const struct ht_sample *sample,
                             uint64_t event, uint32_t leaf, uint64_t period)
{
    if (hmgeti(gather->sampled_trees, event) < 0)
        hmput(gather->sampled_trees, event, (struct ht_call_tree){0});

    struct ht_sample_stack *stack = &gather->sample_stack;
    struct ht_call_tree *tree = &hmgetp(gather->sampled_trees, event)->value;
    uint32_t node = HT_TREE_ROOT;

    ht_sample_stack(gather->capture->history, sample, 0, stack);
    if (stack->end != HT_STACK_COMPLETE) {
        ht_warn(gather->capture->notices, "some call stacks are unfinished: %s",
                ht_stack_end_reason(stack->end));
        ht_profile_count(gather->profile, event, HT_COUNTER_UNFINISHED_STACKS, 1);
        node = ht_call_tree_descend(tree, node, HT_UNKNOWN_CALLERS, false);
    }
    for (size_t i = arrlenu(stack->frames); i-- > 1;) {
        const struct ht_stack_frame *frame = &stack->frames[i];
        const uint32_t function = ht_import_place(
            &gather->importer, frame->region ? frame->region->image : NULL, frame->offset);
        node = ht_call_tree_descend(tree, node, function, false);
    }
    node = ht_call_tree_descend(tree, node, leaf, false);
    tree->nodes[node].calls++;
    tree->nodes[node].self += period;
}

static void add_access(struct ht_gather *gather, const struct ht_sample *sample,
                       union ht_row_key key)
{
    const uint64_t fields = sample->event->attr.sample_type;
    if (!(fields & PERF_SAMPLE_DATA_SRC) && !(fields & PERF_SAMPLE_ADDR && sample->address))
        return;

    HT_AUTO_FREE char *level = ht_memory_level(sample->data_source);
    key.sample.level = ht_profile_intern(gather->profile, level);
    key.sample.data =
        ht_profile_intern(gather->profile, ht_data_name(gather->capture->history, sample));
    ht_profile_add(gather->profile, HT_TABLE_ACCESSES, key,
                   (union ht_row_value){.sample = {1, sample->weight}});
}

static void add_sample(struct ht_gather *gather, const struct ht_sample *sample,
                       const struct ht_recorded_event *counted, uint64_t period)
{
    struct ht_profile *profile = gather->profile;
    const struct ht_history *history = gather->capture->history;

    const uint64_t event = ht_profile_intern(profile, *counted->name ? counted->name : "?");

    const union ht_row_value counts = {.sample = {1, period}};
    uint64_t until;
    const struct ht_region *region = ht_history_region(
        history, ht_history_space(history, sample->thread.pid, sample->sideband_time, &until),
        sample->ip);
    const uint64_t offset = region ? ht_region_offset(region, sample->ip) : 0;
    const uint32_t function =
        ht_import_place(&gather->importer, region ? region->image : NULL, offset);
    const union ht_row_key place = {.sample = {event, function, offset, 0, 0}};

    ht_profile_count(profile, event, HT_COUNTER_SAMPLES, 1);
    ht_profile_count(profile, event, HT_COUNTER_PERIOD, period);
    if (gather->parts & HT_GATHER_CALLS) {
        add_thread(gather, event, sample->thread, sample->sideband_time, counts);
        add_sample_stack(gather, sample, event, function, period);
        if (region && !profile->tables[HT_TABLE_FUNCTIONS][function].value.function.name) {
            const uint64_t samples = hmget(gather->nameless, region->image) + 1;
            hmput(gather->nameless, region->image, samples);
        }
    }
    if (gather->parts & HT_GATHER_PLACES)
        ht_profile_add(profile, HT_TABLE_SAMPLES, place, counts);
    if (gather->parts & HT_GATHER_ACCESSES && counted == sample->event)
        add_access(gather, sample, place);
}

static bool take_sample(void *context, const struct ht_sample *sample,
                        HT_UNUSED struct ht_error *err)
{
    struct ht_gather *gather = context;
    struct ht_shares *shares = &gather->shares;

    ht_shares_take(shares, gather->capture->recording, sample);
    for (size_t i = 0; i < arrlenu(shares->list); i++)
        add_sample(gather, sample, shares->list[i].event, shares->list[i].period ?: 1);
    if (gather->parts & HT_GATHER_BRANCHES)
        ht_branches_add_sample(&gather->branches, gather->capture->history, sample);
    return true;
}

struct ht_consumer ht_gather_consumer(struct ht_gather *gather)
{
    return (struct ht_consumer){
        .context = gather,
        .flow = gather->parts & (HT_GATHER_CALLS | HT_GATHER_BRANCHES) ? take_flow : NULL,
        .sample = take_sample,
        .count_loosely = true,
        .untimed = !(gather->parts & HT_GATHER_DURATIONS),
    };
}

static void add_counters(struct ht_gather *gather, const struct ht_totals *totals)
{
    const struct ht_recording_facts facts =
        gather->capture->facts ? *gather->capture->facts : (struct ht_recording_facts){0};
    const uint64_t counts[] = {
        [HT_COUNTER_RECORDINGS] = 1,
        [HT_COUNTER_EMULATED] = facts.emulated,
        [HT_COUNTER_INSTRUCTIONS] = totals->instructions,
        [HT_COUNTER_UNKNOWN_PATH] = totals->unknown_path,
        [HT_COUNTER_LOST_SAMPLES] = facts.lost_samples,
        [HT_COUNTER_LOST_RECORDS] = facts.lost_records,
        [HT_COUNTER_STATISTICAL] = facts.drains_per_second != 0,
    };

    for (unsigned i = 0; i < HT_LENGTH(counts); i++)
        ht_profile_count(gather->profile, HT_TRACE_EVENT, i, counts[i]);
    for (unsigned i = 0; i < HT_GAP_CAUSES; i++)
        ht_profile_count(gather->profile, HT_TRACE_EVENT, HT_COUNTER_GAPS + i, totals->gaps[i]);
}

static void add_calls(struct ht_gather *gather)
{
    struct ht_profile *profile = gather->profile;
    const struct ht_functions *functions = ht_stacks_functions(gather->stacks);
    HT_AUTO_ARRAY uint32_t *numbers = NULL;

    ht_stacks_finish(gather->stacks);
    for (uint32_t i = 0; i < HT_MAX(arrlenu(functions->list), HT_FIRST_FUNCTION); i++)
        arrput(numbers, i < HT_FIRST_FUNCTION
                            ? i
                            : ht_import_function(&gather->importer, &functions->list[i]));
    ht_call_tree_merge(ht_profile_tree(profile, HT_TRACE_EVENT), HT_TREE_ROOT, &gather->tree,
                       HT_TREE_ROOT, (uint32_t)arrlenu(gather->tree.nodes), numbers);

    for (size_t i = 0; i < arrlenu(gather->durations.buckets); i++) {
        const struct ht_duration_bucket *bucket = &gather->durations.buckets[i];
        ht_profile_add(
            profile, HT_TABLE_DURATIONS,
            (union ht_row_key){
                .duration = {numbers[bucket->function], bucket->unit, bucket->bucket}},
            (union ht_row_value){.duration = {bucket->calls, bucket->least, bucket->most}});
    }

    const struct ht_traced_thread *thread;
    for (uint32_t i = 0; (thread = ht_stacks_thread(gather->stacks, i)); i++) {
        if (thread->instructions)
            add_thread(gather, HT_TRACE_EVENT, thread->id, UINT64_MAX,
                       (union ht_row_value){.sample = {thread->instructions, 0}});
    }
    ht_profile_count(profile, HT_TRACE_EVENT,
                     HT_COUNTER_CLOCKS + (unsigned)ht_stacks_clock(gather->stacks), 1);
}

static void add_spills(struct ht_gather *gather, const struct ht_block_count *counted)
{
    const struct ht_block *block = &counted->block;
    struct ht_image *image = block->region->image;
    const uint64_t offset = ht_block_offset(block);
    const struct ht_symbol *symbol = ht_image_symbol(image, offset);

    if (!symbol || offset + block->size - block->last_size < symbol->offset + symbol->size)
        return;
    for (struct ht_block_instruction at = {0};
         ht_block_next_instruction(gather->capture->arch, block, &at);) {
        const union ht_row_key key = {
            .spill = {ht_import_place(&gather->importer, image, offset),
                      ht_import_place(&gather->importer, image, at.offset)}};
        if (key.spill.from != key.spill.to)
            ht_profile_add(gather->profile, HT_TABLE_SPILLS, key,
                           (union ht_row_value){.count = counted->passes});
    }
}

static void add_block(struct ht_gather *gather, const struct ht_block_count *counted)
{
    const struct ht_block *block = &counted->block;
    const uint32_t binary = ht_import_binary(&gather->importer, block->region->image);
    const uint64_t offset = ht_block_offset(block);
    const bool call = block->branch == HT_BRANCH_CALL;

    ht_profile_add(
        gather->profile, HT_TABLE_BLOCKS,
        (union ht_row_key){.block = {binary, offset, block->size, block->isa}},
        (union ht_row_value){.block = {counted->passes, counted->taken, block->instructions,
                                       block->last_size, block->conditional}});
    if (counted->taken && !block->indirect && (call || block->branch == HT_BRANCH_JUMP) &&
        block->target >= block->region->start && block->target < block->region->end)
        ht_profile_add(
            gather->profile, HT_TABLE_EDGES,
            (union ht_row_key){.edge = {binary, offset + block->size - block->last_size, binary,
                                        offset + block->target - block->address}},
            (union ht_row_value){.edge = {counted->taken, 0, call}});
}

static int compare_nameless(const void *left, const void *right)
{
    const struct nameless_samples *a = left;
    const struct nameless_samples *b = right;

    return HT_COMPARE(b->value, a->value) ?: strcmp(ht_image_name(a->key), ht_image_name(b->key));
}

/* Missing code is a gap in trace, but samples would only lose their names. */
static void warn_of_missing_files(const struct ht_gather *gather)
{
    HT_AUTO_ARRAY struct nameless_samples *missing = NULL;

    for (size_t i = 0; i < hmlenu(gather->nameless); i++)
        if (ht_image_problem(gather->nameless[i].key))
            arrput(missing, gather->nameless[i]);
    HT_SORT(missing, compare_nameless);
    for (size_t i = 0; i < HT_MIN(arrlenu(missing), MOST_LISTED_FILES); i++)
        ht_warn(gather->capture->notices, "samples have no function name (%s): %s",
                ht_count(missing[i].value).text, ht_image_problem(missing[i].key));
    if (arrlenu(missing) > MOST_LISTED_FILES)
        ht_warn(gather->capture->notices, "more files with samples are missing (%zu)",
                arrlenu(missing) - MOST_LISTED_FILES);
}

bool ht_gather_finish(struct ht_gather *gather, const struct ht_totals *totals)
{
    add_counters(gather, totals);
    if (gather->stacks && totals->instructions)
        add_calls(gather);
    for (size_t i = 0; i < hmlenu(gather->sampled_trees); i++) {
        const struct ht_call_tree *tree = &gather->sampled_trees[i].value;
        ht_call_tree_merge(ht_profile_tree(gather->profile, gather->sampled_trees[i].key),
                           HT_TREE_ROOT, tree, HT_TREE_ROOT, (uint32_t)arrlenu(tree->nodes), NULL);
    }
    warn_of_missing_files(gather);
    for (size_t i = 0; i < arrlenu(totals->blocks); i++) {
        if (gather->parts & HT_GATHER_DURATIONS)
            add_spills(gather, &totals->blocks[i]);
        if (gather->parts & HT_GATHER_PLACES)
            add_block(gather, &totals->blocks[i]);
    }

    const uint64_t left_out = ht_branches_import(&gather->branches, &gather->importer);
    if (left_out)
        ht_warn(gather->capture->notices,
                "%s: %s stretches between sampled branches are left out, since their code is "
                "missing or could not have run straight through; --binaries or --symfs finds code",
                gather->capture->input.path, ht_count(left_out).text);
    return gather->importer.lent_images;
}
