#include "x86_64/decode/tuned.h"

#include <sys/mman.h>

#include "x86_64/decode/follower.h"
#include "x86_64/decode/instruction.h"
#include "x86_64/decode/leg.h"
#include "x86_64/decode/reference.h"

#define HOT static inline __attribute__((always_inline))

enum {
    HUGE_PAGE = 2 << 20
};
_Static_assert(sizeof(struct ht_pt_leg) << HT_PT_LEG_TABLE_BITS <= HUGE_PAGE,
               "the legs fit one page");

struct tuned {
    struct ht_pt_follower follower;
    struct ht_pt_leg *legs; /* a direct-mapped cache, inside `memory` */
    void *memory;
};

/* What the hot loop keeps in registers. */
struct sprint {
    struct ht_pt_follower *follower;
    struct ht_walker *walker;
    struct ht_pt_leg *legs;
    ht_step *out;
    ht_step step; /* the next block; where it is 0, follower->ip has no code */
};

/* NULL where the follower must take over. */
HOT const struct ht_pt_leg *find_leg(struct sprint *sprint, unsigned tnt)
{
    const uint32_t key = ht_pt_leg_key(sprint->step, tnt);
    struct ht_pt_leg *leg = &sprint->legs[ht_pt_leg_slot(key)];

    if (HT_UNLIKELY(leg->key != key))
        ht_pt_leg_build(leg, sprint->walker, sprint->step, tnt);
    return HT_LIKELY(leg->count) ? leg : NULL;
}

/* Copies more than it needs, so that no branch depends on the leg. */
HOT void run_leg(struct sprint *sprint, const struct ht_pt_leg *leg)
{
    struct ht_pt_return_stack *stack = &sprint->follower->returns;
    const uint32_t top = stack->top;
    const uint32_t calls = leg->call_count;
    const uint32_t depth = HT_MIN(stack->depth + calls, HT_PT_RETURN_DEPTH);

    for (uint32_t i = 0; i < HT_PT_LEG_CALLS; i++)
        stack->calls[(top + i) % HT_PT_RETURN_RING] = leg->calls[i];
    stack->top = top + calls;
    stack->depth = depth;
    memcpy(sprint->out, leg->steps, sizeof(leg->steps));
    sprint->out += leg->count;
    if (HT_UNLIKELY(sprint->out >= sprint->walker->limit)) {
        sprint->walker->out = sprint->out;
        ht_walker_flush(sprint->walker);
        sprint->out = sprint->walker->out;
    }
}

HOT void follow_link(struct sprint *sprint, ht_step from)
{
    sprint->step = sprint->walker->links[from];
    if (HT_UNLIKELY(!sprint->step)) {
        sprint->step = ht_pt_link(sprint->walker, from);
        sprint->follower->ip = ht_pt_successor(ht_block_of(sprint->walker->blocks, from), from);
    }
}

/* Returns the bits of a short TNT payload that it leaves to the follower. */
HOT unsigned take_bits(struct sprint *sprint, unsigned tnt)
{
    struct ht_pt_return_stack *stack = &sprint->follower->returns;

    do {
        const struct ht_pt_leg *leg = find_leg(sprint, tnt);
        if (HT_UNLIKELY(!leg))
            return tnt;
        if (HT_LIKELY(leg->next)) {
            sprint->step = leg->next;
            run_leg(sprint, leg);
        } else if (HT_UNLIKELY(leg->returns && !stack->depth)) {
            return tnt;
        } else {
            run_leg(sprint, leg);
            follow_link(sprint, leg->returns ? ht_pt_pop_call(stack) : leg->steps[leg->count - 1]);
        }
        tnt = leg->rest;
    } while (tnt != 1 && sprint->step);
    return tnt;
}

/* The follower's own bits, of which there may be those of a long TNT packet. */
HOT bool take_pending_bits(struct sprint *sprint)
{
    struct ht_pt_follower *follower = sprint->follower;

    while (follower->tnt > 1 && sprint->step) {
        const unsigned count = ht_pt_tnt_count(follower->tnt);
        const unsigned later = count - HT_MIN(count, HT_PT_SHORT_TNT_BITS);
        const unsigned rest = take_bits(sprint, (unsigned)(follower->tnt >> later));
        follower->tnt = ht_pt_tnt_keep(follower->tnt, later + ht_pt_tnt_count(rest));
        if (rest != 1)
            return false;
    }
    return sprint->step;
}

/* The size of the payload of the IP packet at `at`; 0 where it has no address. */
HOT unsigned ip_size(const uint8_t *at)
{
    return ht_pt_ip_size(at[0] >> HT_PT_IP_BYTES_SHIFT);
}

HOT uint64_t ip_of(const struct sprint *sprint, const uint8_t *at)
{
    return ht_pt_expand_ip(sprint->follower->reader.last_ip, at[0] >> HT_PT_IP_BYTES_SHIFT,
                           ht_load64(at + 1));
}

HOT void run_leg_to_tip(struct sprint *sprint, const struct ht_pt_leg *leg)
{
    struct ht_pt_return_stack *stack = &sprint->follower->returns;
    const uint32_t popped = leg->returns & (stack->depth > 0);

    stack->top -= popped;
    stack->depth -= popped;
    run_leg(sprint, leg);
}

HOT bool take_tip(struct sprint *sprint, const uint8_t *at)
{
    const struct ht_pt_leg *leg = find_leg(sprint, HT_PT_LEG_TO_TIP);
    const uint64_t ip = ip_of(sprint, at);

    if (HT_UNLIKELY(!leg))
        return false;
    run_leg_to_tip(sprint, leg);
    sprint->follower->ip = sprint->follower->reader.last_ip = ip;
    sprint->step = ht_walker_enter(sprint->walker, ip, HT_X86_64);
    return true;
}

/* Where it is an indirect branch that ends tracing, such as a system call. */
HOT bool take_pgd(struct sprint *sprint, const uint8_t *at)
{
    struct ht_pt_follower *follower = sprint->follower;
    struct ht_walker *walker = sprint->walker;
    const struct ht_pt_leg *leg = find_leg(sprint, HT_PT_LEG_TO_TIP);
    const struct ht_pt_item item = {.has_to = ip_size(at), .to = ip_of(sprint, at)};

    if (!leg || (!item.has_to && at[0] != HT_PT_HEADER_TIP_PGD))
        return false;
    for (unsigned i = 0; i + 1 < leg->count; i++)
        if (ht_pt_made_disable(walker, follower->trace->settings.filters,
                               ht_block_of(walker->blocks, leg->steps[i]), &item))
            return false;
    run_leg_to_tip(sprint, leg);
    /* The return from untraced code will not be seen. */
    if (leg->call_count && leg->calls[leg->call_count - 1] / 2 == leg->steps[leg->count - 1] / 2)
        ht_pt_pop_call(&follower->returns);
    walker->out = sprint->out;
    ht_walker_event(
        walker, (struct ht_flow_event){.kind = HT_EVENT_END, .address = item.has_to ? item.to : 0});
    sprint->out = walker->out;
    sprint->step = 0;
    follower->reader.last_ip = item.to;
    follower->state = HT_PT_OFF;
    return true;
}

/* Padding, an MTC or a short CYC: returns its size, or 0 for any other packet. */
HOT size_t take_aside(struct ht_pt_clock *clock, const uint8_t *at, const bool keeps_time)
{
    const unsigned header = at[0];

    if (!header)
        return (size_t)__builtin_ctzll(ht_load64(at) | UINT64_C(1) << 63) / 8;
    if (header == HT_PT_HEADER_MTC) {
        if (keeps_time)
            ht_pt_clock_take_mtc(clock, at[1]);
        return 2;
    }
    const unsigned longer = header >> 2 & 1;
    if ((header & HT_PT_HEADER_CYC) != HT_PT_HEADER_CYC || longer & at[1])
        return 0;
    if (keeps_time)
        ht_pt_clock_take_cyc(clock, header >> 3 | ((unsigned)at[1] >> 1 << 5) * longer);
    return 1 + longer;
}

/* While tracing is off, up to and including the TIP.PGE. */
HOT const uint8_t *take_pause(struct sprint *sprint, const uint8_t *at, const uint8_t *end,
                              const bool keeps_time)
{
    struct ht_pt_follower *follower = sprint->follower;

    for (size_t size; at < end && (size = take_aside(&follower->reader.clock, at, keeps_time));)
        at += size;
    if (at >= end || (at[0] & HT_PT_HEADER_IP_MASK) != HT_PT_HEADER_TIP_PGE || !ip_size(at))
        return at;
    follower->reader.last_ip = ip_of(sprint, at);
    ht_pt_follower_begin(follower, follower->reader.last_ip);
    sprint->out = sprint->walker->out;
    if (follower->state == HT_PT_ON)
        sprint->step = ht_walker_enter(sprint->walker, follower->ip, HT_X86_64);
    return at + 1 + ip_size(at);
}

/* Takes the common packets that start before `end`, and returns where it stopped. */
HOT const uint8_t *take_packets(struct sprint *sprint, const uint8_t *at, const uint8_t *end,
                                const bool keeps_time)
{
    struct ht_pt_follower *follower = sprint->follower;
    struct ht_pt_clock *clock = &follower->reader.clock;

    while (at < end && sprint->step) {
        const unsigned header = at[0];
        if (!(header & 1) && header > HT_PT_HEADER_EXTENDED) {
            const unsigned rest = take_bits(sprint, header >> 1);
            at++;
            if (HT_UNLIKELY(rest != 1)) {
                follower->tnt = rest;
                break;
            }
        } else if ((header & HT_PT_HEADER_IP_MASK) == HT_PT_HEADER_TIP) {
            if (HT_UNLIKELY(!ip_size(at) || !take_tip(sprint, at)))
                break;
            at += 1 + ip_size(at);
        } else if ((header & HT_PT_HEADER_IP_MASK) == HT_PT_HEADER_TIP_PGD) {
            if (!take_pgd(sprint, at))
                break;
            at = take_pause(sprint, at + 1 + ip_size(at), end, keeps_time);
        } else {
            const size_t size = take_aside(clock, at, keeps_time);
            at += size;
            if (!size || (keeps_time && ht_pt_time_is_due(&follower->keeper, clock)))
                break;
        }
    }
    return at;
}

static void run_ahead(struct tuned *engine)
{
    struct ht_pt_follower *follower = &engine->follower;
    struct ht_pt_parser *parser = &follower->reader.parser;
    struct ht_walker *walker = follower->walker;
    const ht_step first = ht_walker_enter(walker, follower->ip, HT_X86_64);
    struct sprint sprint = {follower, walker, engine->legs, walker->out, first};

    if (take_pending_bits(&sprint) && parser->end - parser->at > HT_PT_LONGEST_PACKET) {
        const uint8_t *end = parser->end - HT_PT_LONGEST_PACKET;
        parser->at = follower->keeper.due == UINT64_MAX
                         ? take_packets(&sprint, parser->at, end, false)
                         : take_packets(&sprint, parser->at, end, true);
    }
    walker->out = sprint.out;
    if (sprint.step)
        follower->ip = ht_block_of(walker->blocks, sprint.step)->address;
}

static bool may_run_ahead(const struct ht_pt_follower *follower)
{
    const struct ht_pt_reader *reader = &follower->reader;

    return follower->isa == HT_X86_64 && reader->isa == HT_X86_64 &&
           !reader->parser.block_item_size && !ht_pt_time_is_due(&follower->keeper, &reader->clock);
}

bool ht_pt_tuned_decode(void *context, const struct ht_segment *segment)
{
    struct tuned *engine = context;
    struct ht_pt_follower *follower = &engine->follower;

    ht_pt_follower_start(follower, segment);
    while (ht_pt_follow(follower)) {
        if (follower->state != HT_PT_ON)
            continue;
        if (may_run_ahead(follower))
            run_ahead(engine);
        else if (follower->isa != HT_X86_64 && ht_pt_has_reference)
            return false;
    }
    return true;
}

void *ht_pt_tuned_create(const struct ht_trace *trace, struct ht_walker *walker,
                         HT_UNUSED struct ht_error *err)
{

    struct tuned *engine = HT_NEW(struct tuned);

    ht_pt_follower_init(&engine->follower, trace, walker, NULL);
    /* Legs are scattered, so in small pages most lookups would miss the TLB. */
    engine->memory = ht_allocate(2, HUGE_PAGE);
    engine->legs = (void *)((char *)engine->memory + -(uintptr_t)engine->memory % HUGE_PAGE);
    madvise(engine->legs, HUGE_PAGE, MADV_HUGEPAGE);
    return engine;
}

void ht_pt_tuned_destroy(void *context)
{
    struct tuned *engine = context;

    ht_pt_follower_release(&engine->follower);
    free(engine->memory);
    free(engine);
}
