#include "arm64/decode/follow.h"

enum {
    INFO_CYCLE_COUNTS = 1 << 0,
    /* How far to look for the next timestamp. */
    FORESIGHT_BYTES = 16 * 1024,
};

static ht_isa isa_of(const struct ht_path *path, const struct ht_packet *packet)
{
    return ht_isa_is_a64(path->isa) ? path->a64 : packet->t32 ? HT_ISA_T32 : HT_ISA_A32;
}

void ht_follow_place(struct ht_path *path, const struct ht_packet *packet, bool with_address)
{
    if (packet->has_context)
        ht_path_context(path, packet->context);
    if (packet->has_address && with_address)
        ht_path_address(path, packet->address, isa_of(path, packet));
}

/* Reads on from `after` to the next timestamp, and adds up the cycles on the way. Returns the
 * packet that ended the search. */
static struct ht_packet look_ahead(const struct ht_path *path, const struct ht_packet *after,
                                   uint64_t *cycles)
{
    struct ht_parser parser = {
        path->segment->tracer,
        ht_bytes_slice(path->segment->bytes, after->end, FORESIGHT_BYTES),
        .timestamp = path->clock.ticks,
        .threshold = path->threshold,
    };
    struct ht_packet packet;

    do {
        while (parser.at < parser.bytes.size && parser.bytes.data[parser.at] >= HT_ETM4_ATOMS)
            parser.at++;
        ht_parse_packet(&parser, &packet);
        if (packet.kind == HT_PACKET_CYCLES)
            *cycles += packet.cycles;
    } while (packet.kind != HT_PACKET_TIMESTAMP && packet.kind != HT_PACKET_TRACE_ON &&
             packet.kind < HT_PACKET_OVERFLOW);
    return packet;
}

/* OpenCSD does not say where in the bytes a speculative element was. */
static bool may_look_ahead(const struct ht_path *path)
{
    return path->clock.trace->timing && !ht_tracer_speculates(path->segment->tracer);
}

/* A timestamp's own count runs from the last cycle count packet, and does not restart the counter.
 */
static void follow_timestamp(struct ht_path *path, const struct ht_packet *packet)
{
    uint64_t cycles = 0;

    ht_clock_timestamp(&path->clock, packet->value);
    if (!path->counts_cycles || !path->walker->timed || !may_look_ahead(path))
        return;
    const struct ht_packet next = look_ahead(path, packet, &cycles);
    if (next.kind == HT_PACKET_TIMESTAMP)
        ht_clock_foresee(&path->clock, next.value, cycles + next.cycles, packet->cycles);
}

/* The last timestamp is stale by as long as tracing was off, and the thread may have run on another
 * CPU meanwhile. So the next one holds from here, even where it is the next segment's. */
static void follow_trace_on(struct ht_path *path, const struct ht_packet *packet)
{
    const struct ht_arm_segment *segment = path->segment;
    uint64_t cycles = 0;

    ht_path_pause(path);
    if (!may_look_ahead(path))
        return;
    const struct ht_packet next = look_ahead(path, packet, &cycles);
    if (next.kind == HT_PACKET_TIMESTAMP)
        ht_clock_set(&path->clock,
                     ht_arm_trace_time(path->clock.trace, next.value, segment->end_time));
    else if (next.kind == HT_PACKET_END && packet->end + next.end == segment->bytes.size &&
             !segment->stops && segment->base.not_after < segment->end_time)
        ht_clock_set(&path->clock, segment->base.not_after);
}

static void follow_source(struct ht_path *path, const struct ht_packet *packet)
{
    const ht_isa isa = isa_of(path, packet);
    const ht_step step = ht_walker_enter(path->walker, packet->address, isa);

    if (!path->has_context)
        return;
    if (!ht_path_ready(path, false) || path->pc > packet->address)
        ht_path_address(path, packet->address, isa);
    if (step)
        ht_path_range(path, ht_block_end(ht_block_of(path->walker->blocks, step)), HT_RANGE_LOOSE,
                      true);
    else
        ht_path_miss(path, packet->address);
}

/* Where `count` instructions from `pc` end, if no branch comes before the last of them; else 0. */
static uint64_t straight_end(struct ht_path *path, uint64_t count, bool *ends_in_branch)
{
    for (uint64_t pc = path->pc; ht_isa_is_a64(path->isa);) {
        const ht_step step = ht_walker_enter(path->walker, pc, path->isa);
        if (!step)
            break;
        const struct ht_block *block = ht_block_of(path->walker->blocks, step);
        const bool branches = ht_block_has_atom(block) && block->branch != HT_BRANCH_WAYPOINT;
        if (count <= block->instructions) {
            *ends_in_branch = branches && count == block->instructions;
            return pc + 4 * count;
        }
        if (branches)
            break;
        count -= block->instructions;
        pc = ht_block_end(block);
    }
    return 0;
}

/* A Q element gives a count and no path, but the code may leave only one. */
static void follow_q(struct ht_path *path, const struct ht_packet *packet)
{
    bool ends_in_branch = false;
    const uint64_t end = packet->value && packet->has_address && ht_path_ready(path, false)
                             ? straight_end(path, packet->value, &ends_in_branch)
                             : 0;

    if (end && (ends_in_branch || end == packet->address)) {
        ht_path_range(path, end, HT_RANGE_LOOSE, end != packet->address);
    } else {
        ht_path_event(
            path, (struct ht_flow_event){.kind = HT_EVENT_UNKNOWN_PATH, .value = packet->value});
        path->depth = 0;
    }
    path->state = HT_PATH_LOST;
    ht_follow_place(path, packet, true);
}

static void follow_transaction(struct ht_path *path, enum ht_transaction transaction)
{
    ht_path_event(path,
                  (struct ht_flow_event){.kind = HT_EVENT_TRANSACTION, .transaction = transaction});
    if (transaction == HT_TRANSACTION_ABORT)
        path->state = HT_PATH_LOST;
}

void ht_follow(struct ht_path *path, const struct ht_packet *packet)
{
    switch (packet->kind) {
    case HT_PACKET_ATOMS:
        for (unsigned i = 0; i < packet->atom_count && path->state != HT_PATH_LOST; i++)
            ht_path_atom(path, packet->atoms >> i & 1);
        break;
    case HT_PACKET_PLACE:
        ht_follow_place(path, packet, true);
        break;
    case HT_PACKET_EXCEPTION:
        ht_follow_place(path, packet, packet->at_target);
        ht_path_exception(path, packet->address, (unsigned)packet->value);
        break;
    case HT_PACKET_SOURCE:
        follow_source(path, packet);
        break;
    case HT_PACKET_Q:
        follow_q(path, packet);
        break;
    case HT_PACKET_TRACE_INFO:
        path->counts_cycles = packet->value & INFO_CYCLE_COUNTS;
        path->threshold = packet->cycles;
        path->clock.ticks = 0;
        ht_path_sync(path, packet->start - HT_MIN(packet->start, HT_ETM4_ASYNC_SIZE));
        break;
    case HT_PACKET_TRACE_ON:
        follow_trace_on(path, packet);
        break;
    case HT_PACKET_TIMESTAMP:
        follow_timestamp(path, packet);
        break;
    case HT_PACKET_CYCLES:
        if (packet->start >= path->segment->shared)
            ht_clock_cycles(&path->clock, packet->cycles);
        break;
    case HT_PACKET_TRANSACTION_START:
        follow_transaction(path, HT_TRANSACTION_BEGIN);
        break;
    case HT_PACKET_TRANSACTION_COMMIT:
        follow_transaction(path, HT_TRANSACTION_COMMIT);
        break;
    case HT_PACKET_TRANSACTION_FAILURE:
        follow_transaction(path, HT_TRANSACTION_ABORT);
        break;
    case HT_PACKET_INSTRUMENTATION:
        ht_path_event(path, (struct ht_flow_event){.kind = HT_EVENT_MESSAGE,
                                                   .message = HT_MESSAGE_INSTRUCTION,
                                                   .number = sizeof(packet->value),
                                                   .value = packet->value});
        break;
    default:
        break;
    }
}

bool ht_packet_halts(const struct ht_tracer *tracer, const struct ht_packet *packet,
                     struct ht_halt *halt)
{
    const bool resolves =
        (packet->kind == HT_PACKET_COMMIT && packet->commit) || packet->kind == HT_PACKET_CANCEL;

    if (resolves && !ht_tracer_speculates(tracer))
        *halt = (struct ht_halt){HT_PACKET_MALFORMED, packet->start, false};
    else if (packet->kind >= HT_PACKET_OVERFLOW)
        *halt = (struct ht_halt){
            packet->kind, packet->kind < HT_PACKET_MALFORMED ? packet->end : packet->start, false};
    else
        return false;
    return true;
}
