#include "x86_64/decode/follower.h"

#include "common/base/containers.h"

void ht_pt_follower_init(struct ht_pt_follower *follower, const struct ht_trace *trace,
                         struct ht_walker *walker, const struct ht_pt_guide *guide)
{
    follower->walker = follower->keeper.walker = walker;
    follower->trace = follower->keeper.trace = (const struct ht_pt_trace *)trace;
    follower->guide = guide;
}

void ht_pt_follower_release(struct ht_pt_follower *follower)
{
    arrfree(follower->route.steps);
}

static void emit_step(struct ht_pt_follower *follower, ht_step step)
{
    if (!follower->trial)
        ht_walker_step(follower->walker, step);
}

static inline __attribute__((always_inline)) void emit_event(struct ht_pt_follower *follower,
                                                             struct ht_flow_event event)
{
    if (!follower->trial)
        ht_walker_event(follower->walker, event);
}

static void report_time(struct ht_pt_follower *follower)
{
    struct ht_pt_clock *clock = &follower->reader.clock;

    if (follower->trial)
        return;
    /* Cycles that passed while nothing was traced belong to no instruction. */
    if (follower->state == HT_PT_OFF)
        clock->cycles = 0;
    if (ht_pt_time_is_due(&follower->keeper, clock) && ht_pt_report_time(&follower->keeper, clock))
        ht_pt_renew_calls(&follower->returns, follower->walker);
}

static inline __attribute__((always_inline)) void report(struct ht_pt_follower *follower,
                                                         struct ht_flow_event event)
{
    report_time(follower);
    emit_event(follower, event);
}

static void forget_path(struct ht_pt_follower *follower)
{
    follower->state = HT_PT_LOST;
    follower->tnt = 1;
    follower->returns.depth = 0;
    follower->guide_is_behind = true;
}

static void lose(struct ht_pt_follower *follower, enum ht_gap cause, uint64_t address,
                 uint64_t skipped)
{
    follower->last_gap =
        (struct ht_flow_event){.kind = HT_EVENT_GAP, .gap = cause, .address = address};
    if (follower->trial)
        ht_pt_trial_note_gap(follower, cause, address);
    emit_event(follower,
               (struct ht_flow_event){
                   .kind = HT_EVENT_GAP, .gap = cause, .address = address, .value = skipped});
    forget_path(follower);
}

static const struct ht_image *image_at(const struct ht_pt_follower *follower, uint64_t address)
{
    const struct ht_region *region = ht_walker_region(follower->walker, address);

    return region ? region->image : NULL;
}

static void lose_to_mismatch(struct ht_pt_follower *follower, uint64_t address)
{
    follower->suspect = follower->trial ? NULL : image_at(follower, address);
    lose(follower, HT_GAP_CODE_MISMATCH, address, 0);
}

/* The packet does not fit those before it, so none up to the next PSB can be trusted. */
static void lose_to_damage(struct ht_pt_follower *follower)
{
    lose(follower, HT_GAP_BAD_PACKET, 0, ht_pt_skip_to_psb(&follower->reader));
}

static void go_to(struct ht_pt_follower *follower, uint64_t address)
{
    if (follower->trace->settings.without_tnt) {
        forget_path(follower);
        return;
    }
    if (follower->suspect && follower->state != HT_PT_ON &&
        image_at(follower, address) == follower->suspect) {
        lose_to_mismatch(follower, address);
        return;
    }
    follower->state = HT_PT_ON;
    follower->ip = address;
    follower->isa = follower->reader.isa;
    if (follower->guide && follower->guide_is_behind) {
        follower->guide->restart(follower);
        follower->guide_is_behind = false;
        follower->guide_depth = 0;
    }
}

/* To where the item's TIP or TIP.PGD says. */
static void go_to_target(struct ht_pt_follower *follower, const struct ht_pt_item *item)
{
    if (item->disables) {
        report(follower, (struct ht_flow_event){.kind = HT_EVENT_END, .address = item->to});
        follower->state = HT_PT_OFF;
    } else {
        go_to(follower, item->to);
    }
}

static const struct ht_block *block_of(const struct ht_pt_follower *follower, ht_step step)
{
    return ht_block_of(follower->walker->blocks, step);
}

static void note_call(struct ht_pt_follower *follower, ht_step step)
{
    if (ht_pt_is_stacked(block_of(follower, step))) {
        ht_pt_push_call(&follower->returns, step & ~(ht_step)HT_STEP_TAKEN);
        follower->guide_depth++;
    }
}

/* Emits the route, but for the step that made the item, which waits for its outcome and time. */
static bool emit_route(struct ht_pt_follower *follower)
{
    const struct ht_pt_route *route = &follower->route;

    for (size_t i = 0; i < arrlenu(route->steps); i++) {
        const struct ht_block *block = block_of(follower, route->steps[i]);
        if (follower->guide && !follower->guide->pass(follower, block)) {
            lose(follower, HT_GAP_BAD_PACKET, block->address, 0);
            return false;
        }
        if (i + route->ends_in_maker < arrlenu(route->steps)) {
            emit_step(follower, route->steps[i]);
            note_call(follower, route->steps[i]);
        }
    }
    return true;
}

/* Runs up to the item. False where the path is not known, or is lost on the way. */
static bool reach(struct ht_pt_follower *follower, const struct ht_pt_item *item)
{
    if (follower->state != HT_PT_ON)
        return false;
    if (ht_pt_lies_between(item) && item->from == follower->ip)
        return true;
    if (follower->guide && !follower->guide->next_address(follower, &follower->ip)) {
        lose(follower, HT_GAP_BAD_PACKET, follower->ip, 0);
        return false;
    }

    const enum ht_pt_arrival arrival =
        ht_pt_find_route(&follower->route, follower->walker, follower->trace->settings.filters,
                         follower->ip, follower->isa, item);
    if (arrival == HT_PT_ASTRAY) {
        lose_to_mismatch(follower, follower->route.stop);
        return false;
    }
    if (!emit_route(follower))
        return false;
    if (arrival == HT_PT_NO_CODE)
        lose(follower, HT_GAP_MISSING_CODE, follower->route.stop, 0);
    else if (ht_pt_lies_between(item))
        follower->ip = item->from;
    return arrival == HT_PT_ARRIVED;
}

static const struct ht_block *maker(const struct ht_pt_follower *follower)
{
    return block_of(follower, arrlast(follower->route.steps));
}

/* A timing packet gives the time of the instruction that made the next packet. */
static void emit_maker(struct ht_pt_follower *follower, bool taken)
{
    report_time(follower);
    emit_step(follower, arrlast(follower->route.steps) | taken);
}

/* libipt leaves a call on its stack unless the return is compressed. */
static void note_plain_return(struct ht_pt_follower *follower)
{
    if (maker(follower)->branch == HT_BRANCH_RETURN) {
        ht_pt_pop_call(&follower->returns);
        follower->guide_depth = 0;
    }
}

static void branch_indirectly(struct ht_pt_follower *follower, const struct ht_pt_item *item)
{
    if (follower->trial)
        ht_pt_trial_agree(follower->trial, maker(follower)->region->image);
    emit_maker(follower, true);
    note_call(follower, arrlast(follower->route.steps));
    note_plain_return(follower);
    go_to(follower, item->to);
}

static void take_deferred_target(struct ht_pt_follower *follower)
{
    struct ht_pt_reader ahead = follower->reader;
    struct ht_pt_item item;

    do
        ht_pt_read(&ahead, &item);
    while (item.kind == HT_PT_ITEM_FREQUENCY);
    if (item.kind == HT_PT_ITEM_TARGET) {
        follower->reader = ahead;
        branch_indirectly(follower, &item);
    } else if (item.kind <= HT_PT_ITEM_BAD || item.kind == HT_PT_ITEM_OVERFLOW) {
        forget_path(follower);
    } else {
        lose_to_mismatch(follower, maker(follower)->address);
    }
}

static void take_compressed_return(struct ht_pt_follower *follower, bool taken)
{
    const ht_step call = taken ? ht_pt_pop_call(&follower->returns) : 0;
    const struct ht_flow_event *cause = &follower->last_gap;

    if (!call && !(taken && cause->kind == HT_EVENT_GAP)) {
        lose_to_mismatch(follower, maker(follower)->address);
        return;
    }
    emit_maker(follower, true);
    if (!call) {
        lose(follower, cause->gap, cause->address, 0);
        return;
    }
    if (follower->guide_depth)
        follower->guide_depth--;
    else
        follower->guide_is_behind = true;
    go_to(follower, ht_block_end(block_of(follower, call)));
}

static void take_bit(struct ht_pt_follower *follower)
{
    if (!reach(follower, &(struct ht_pt_item){.kind = HT_PT_ITEM_BITS}))
        return;

    const struct ht_block *block = maker(follower);
    if (block->indirect && block->branch != HT_BRANCH_RETURN) {
        take_deferred_target(follower);
        return;
    }
    const unsigned left = ht_pt_tnt_count(follower->tnt) - 1;
    const bool taken = follower->tnt >> left & 1;
    follower->tnt = ht_pt_tnt_keep(follower->tnt, left);
    if (block->indirect) {
        take_compressed_return(follower, taken);
    } else {
        emit_maker(follower, taken);
        follower->ip = ht_pt_successor(block, taken);
    }
}

static void take_target(struct ht_pt_follower *follower, const struct ht_pt_item *item)
{
    if (reach(follower, item)) {
        branch_indirectly(follower, item);
    } else {
        report_time(follower);
        go_to(follower, item->to);
    }
}

void ht_pt_follower_begin(struct ht_pt_follower *follower, uint64_t address)
{
    report_time(follower);
    if (follower->segment->base.follows_switches && !follower->trial)
        ht_pt_await_thread(&follower->keeper, &follower->reader.clock);
    emit_event(follower, (struct ht_flow_event){.kind = HT_EVENT_BEGIN, .address = address});
    go_to(follower, address);
}

static void take_enable(struct ht_pt_follower *follower, const struct ht_pt_item *item)
{
    /* The end of the last run of tracing is missing. */
    if (follower->state == HT_PT_ON)
        lose(follower, HT_GAP_BAD_PACKET, 0, 0);
    follower->state = HT_PT_OFF;
    ht_pt_follower_begin(follower, item->to);
}

static void take_disable(struct ht_pt_follower *follower, const struct ht_pt_item *item)
{
    if (reach(follower, item)) {
        const struct ht_block *block = maker(follower);
        const bool falls_through =
            block->branch == HT_BRANCH_WAYPOINT ||
            (block->conditional && item->has_to && item->to != block->target);
        emit_maker(follower, !falls_through);
        note_plain_return(follower);
        /* Without an address, libipt accepts only a far branch. */
        follower->guide_is_behind |= !item->has_to && block->branch < HT_BRANCH_SYSTEM_CALL;
    }
    if (follower->state != HT_PT_OFF)
        go_to_target(follower, item);
}

/* An interrupt or a transaction, of which only an abort goes elsewhere. */
static void take_transfer(struct ht_pt_follower *follower, const struct ht_pt_item *item)
{
    struct ht_flow_event event = {.kind = HT_EVENT_EXCEPTION, .address = item->from};

    if (item->kind == HT_PT_ITEM_TRANSACTION) {
        event.kind = HT_EVENT_TRANSACTION;
        event.detail = item->detail;
    }
    event.number = (uint16_t)item->value;
    if (reach(follower, item) && item->kind == HT_PT_ITEM_INTERRUPT && !follower->trial &&
        ht_pt_loops_silently(&follower->route, follower->walker, follower->ip, follower->isa))
        ht_warn(follower->trace->capture->notices,
                "a loop with no conditional or indirect branch was interrupted; Intel PT does not "
                "report its turns, so they are missing from the counts");
    report(follower, event);
    if (follower->state == HT_PT_OFF)
        follower->guide_is_behind = true;
    else if (item->kind == HT_PT_ITEM_INTERRUPT || item->detail == HT_TRANSACTION_ABORT)
        go_to_target(follower, item);
    else if (follower->state == HT_PT_LOST)
        go_to(follower, item->from);
}

static void take_ptwrite(struct ht_pt_follower *follower, const struct ht_pt_item *item)
{
    uint64_t address = item->from;

    if (reach(follower, item)) {
        emit_maker(follower, false);
        address = ht_block_last(maker(follower));
        follower->ip = ht_block_end(maker(follower));
    }
    report(follower, (struct ht_flow_event){.kind = HT_EVENT_MESSAGE,
                                            .message = HT_MESSAGE_INSTRUCTION,
                                            .number = item->detail,
                                            .address = address,
                                            .value = item->value});
}

static void take_power(struct ht_pt_follower *follower, const struct ht_pt_item *item)
{
    if (item->has_from)
        reach(follower, item);
    report(follower, (struct ht_flow_event){.kind = HT_EVENT_POWER,
                                            .detail = item->detail,
                                            .address = item->from,
                                            .value = item->value});
}

/* Ends the path at a PSB+. Tracing never stops, or changes mode, without a packet that says so. */
static void reach_sync(struct ht_pt_follower *follower, const struct ht_pt_item *item)
{
    if (follower->state != HT_PT_ON)
        return;
    if (!item->has_from)
        lose(follower, HT_GAP_TRUNCATED, 0, 0);
    else if (reach(follower, item) && follower->isa != follower->reader.isa)
        lose(follower, HT_GAP_BAD_PACKET, 0, 0);
}

/* A sync point has the time of its TSC, even where an MTC follows that in the PSB+. */
static void report_sync(struct ht_pt_follower *follower, uint64_t address, uint64_t offset)
{
    struct ht_pt_clock *clock = &follower->reader.clock;
    const uint64_t now = clock->now;
    const bool interpolated = clock->interpolated;

    if (clock->last_tsc) {
        clock->now = clock->last_tsc;
        clock->interpolated = false;
    }
    report(follower,
           (struct ht_flow_event){.kind = HT_EVENT_SYNC, .address = address, .value = offset});
    clock->now = now;
    clock->interpolated = interpolated;
}

static void take_sync(struct ht_pt_follower *follower, const struct ht_pt_item *item)
{
    const struct ht_pt_segment *segment = follower->segment;
    const uint64_t offset = (uint64_t)(follower->reader.last_psb - segment->data.data);

    /* The segment before this one has dealt with the state that its first PSB+ repeats. */
    const bool repeated = segment->continues && !offset;
    if (repeated)
        follower->keeper.core_ratio = follower->reader.clock.core_ratio;
    reach_sync(follower, item);
    report_sync(follower, item->from, segment->stream_offset + offset);

    follower->returns.depth = 0;
    follower->last_gap = (struct ht_flow_event){0};
    if (!follower->trial) {
        ht_pt_hold_trial(follower, item);
    } else {
        follower->trial->syncs++;
        if (follower->state == HT_PT_ON)
            ht_pt_trial_agree(follower->trial, image_at(follower, item->from));
    }
    /* In mid-trace, libipt takes only a TIP.PGE as a beginning. */
    follower->guide_is_behind |= item->has_from && follower->state == HT_PT_OFF;
    if (!item->has_from)
        follower->state = HT_PT_OFF;
    else if (follower->state == HT_PT_OFF && !repeated)
        ht_pt_follower_begin(follower, item->from);
    else if (follower->state != HT_PT_ON)
        go_to(follower, item->from);
}

static void finish(struct ht_pt_follower *follower, const struct ht_pt_item *end)
{
    const struct ht_pt_segment *segment = follower->segment;
    const bool cut = end->kind == HT_PT_ITEM_CUT;

    if (segment->own_size == segment->data.size) {
        report_time(follower);
        if (cut || segment->loss_after || follower->state == HT_PT_ON)
            lose(follower, HT_GAP_TRUNCATED, 0, end->value);
    } else if (cut) {
        lose(follower, HT_GAP_BAD_PACKET, 0, end->value);
    } else {
        struct ht_pt_item item;
        follower->reader.parser.end = segment->data.data + segment->data.size;
        ht_pt_read(&follower->reader, &item);
        if (item.kind == HT_PT_ITEM_SYNC)
            reach_sync(follower, &item);
        report_time(follower);
    }
    if (follower->reader.clock.jumped_back)
        ht_warn_of_time_jump(follower->trace->capture->notices);
    if (follower->reader.met_pebs)
        ht_warn(follower->trace->capture->notices,
                "the trace holds PEBS records (aux-output), which are shown only by `packets`");
}

static bool is_padding(const uint8_t *at, size_t size)
{
    return !size || (!at[0] && !memcmp(at, at + 1, size - 1));
}

void ht_pt_follower_start(struct ht_pt_follower *follower, const struct ht_segment *base)
{
    const struct ht_pt_segment *segment = (const struct ht_pt_segment *)base;
    const uint8_t *data = segment->data.data;

    follower->segment = segment;
    follower->suspect = follower->convict = NULL;
    follower->tried = false;
    follower->reader = (struct ht_pt_reader){.parser = {data, data + segment->own_size, 0}};
    ht_pt_timekeeper_start(&follower->keeper, segment, &follower->reader.clock);
    forget_path(follower);

    const uint64_t skipped = ht_pt_skip_to_psb(&follower->reader);
    if (segment->loss_before || !is_padding(data, skipped))
        lose(follower, HT_GAP_TRUNCATED, 0, skipped);
    follower->state = HT_PT_OFF;
}

static void take_item(struct ht_pt_follower *follower, const struct ht_pt_item *item)
{
    switch (item->kind) {
    case HT_PT_ITEM_BITS:
    case HT_PT_ITEM_TARGET:
        if (follower->state == HT_PT_OFF)
            lose_to_damage(follower);
        else if (item->kind == HT_PT_ITEM_TARGET)
            take_target(follower, item);
        else if (follower->state == HT_PT_ON)
            follower->tnt = item->value;
        break;
    case HT_PT_ITEM_ENABLE:
        take_enable(follower, item);
        break;
    case HT_PT_ITEM_DISABLE:
        follower->guide_is_behind |= follower->state == HT_PT_OFF;
        take_disable(follower, item);
        break;
    case HT_PT_ITEM_INTERRUPT:
    case HT_PT_ITEM_TRANSACTION:
        take_transfer(follower, item);
        break;
    case HT_PT_ITEM_SYNC:
        take_sync(follower, item);
        break;
    case HT_PT_ITEM_OVERFLOW:
        lose(follower, HT_GAP_OVERFLOW, 0, 0);
        break;
    case HT_PT_ITEM_RESUME:
        report_time(follower);
        go_to(follower, item->from);
        break;
    case HT_PT_ITEM_PTWRITE:
        take_ptwrite(follower, item);
        break;
    case HT_PT_ITEM_FREQUENCY:
        report_time(follower);
        break;
    case HT_PT_ITEM_POWER:
        take_power(follower, item);
        break;
    default:
        lose(follower, HT_GAP_BAD_PACKET, 0, item->value);
    }
}

bool ht_pt_follow(struct ht_pt_follower *follower)
{
    struct ht_pt_item item;

    if (follower->tnt > 1) {
        take_bit(follower);
        return true;
    }
    ht_pt_read(&follower->reader, &item);
    if (item.kind <= HT_PT_ITEM_CUT) {
        finish(follower, &item);
        return false;
    }
    take_item(follower, &item);
    return true;
}
