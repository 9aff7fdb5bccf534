#include "arm64/decode/sprint.h"

/* A step's link is the not-taken step of the next block; 0 until it is learnt; and 1 after an
 * indirect branch. Those two are the steps of block 0, whose links stay 0. */
enum {
    LINK_INDIRECT = 1
};
#define LINK_CALL UINT32_C(0x80000000)

enum {
    READ_AHEAD = 32, /* the loop loads whole words, and checks its place once a round */
    PACKETS_AT_ONCE = 7,
    ATOMS_AT_ONCE = 63,
    STRIDE = 8,
};

#define TOP_BITS UINT64_C(0x8080808080808080)

/* How to make an address of a packet's payload, without a branch on its kind. */
struct address_form {
    uint64_t kept;  /* bits that come from the history */
    uint64_t upper; /* bits that stand in the payload as they do in the address */
    uint16_t first; /* bits of the first two bytes, which are shifted */
    uint16_t second;
    uint8_t entry; /* of the history */
    uint8_t size;  /* of the packet; 0 for no address */
};

/* By header, and then by bit 7 of the next byte. */
#define BOTH(...)       \
    {                   \
        {__VA_ARGS__},  \
        {               \
            __VA_ARGS__ \
        }               \
    }
static const struct address_form address_forms[16][2] = {
    [HT_ETM4_ADDRESS_MATCH % 16] = BOTH(UINT64_MAX, 0, 0, 0, 0, 1),
    [HT_ETM4_ADDRESS_MATCH % 16 + 1] = BOTH(UINT64_MAX, 0, 0, 0, 1, 1),
    [HT_ETM4_ADDRESS_MATCH % 16 + 2] = BOTH(UINT64_MAX, 0, 0, 0, 2, 1),
    [HT_ETM4_ADDRESS_SHORT % 16] = {{UINT64_MAX << 9, 0, 0x7f, 0, 0, 2},
                                    {UINT64_MAX << 17, 0, 0x7f, 0xff00, 0, 3}},
    [HT_ETM4_ADDRESS_32 % 16] = BOTH(UINT64_MAX << 32, 0xffff0000, 0x7f, 0x7f00, 0, 5),
    [HT_ETM4_ADDRESS_64 % 16] = BOTH(0, UINT64_MAX << 16, 0x7f, 0x7f00, 0, 9),
};

/* What the loop keeps in registers. */
struct runner {
    ht_step *out;
    const uint32_t *links;
    uint32_t link; /* the one that led to the block that comes next */
    uint32_t depth;
};

#define HOT static inline __attribute__((always_inline))

/* False where the loop cannot take the path over. */
HOT bool take_over(struct runner *runner, struct ht_path *path)
{
    struct ht_walker *walker = path->walker;
    ht_step step = 0;

    if (path->state == HT_PATH_KNOWN ? !(step = ht_walker_enter(walker, path->pc, path->isa))
                                     : path->state != HT_PATH_AFTER_BRANCH)
        return false;
    *runner = (struct runner){walker->out, walker->links, step ?: LINK_INDIRECT, path->depth};
    return true;
}

/* `branch` is the last step, if the loop made it. */
HOT void hand_back(const struct runner *runner, struct ht_path *path, ht_step branch)
{
    const struct ht_blocks *blocks = path->walker->blocks;

    path->walker->out = runner->out;
    path->depth = runner->depth;
    path->state = runner->link == LINK_INDIRECT ? HT_PATH_AFTER_BRANCH : HT_PATH_KNOWN;
    if (runner->link != LINK_INDIRECT)
        path->pc = ht_block_of(blocks, runner->link)->address;
    else if (branch)
        path->pc = ht_block_last(ht_block_of(blocks, branch));
}

/* Follows one atom the slow way, and keeps the link if it will hold. */
static __attribute__((noinline)) void learn(struct ht_path *path, ht_step step, bool taken,
                                            bool tracks_calls)
{
    struct ht_walker *walker = path->walker;
    const struct ht_block *block = ht_block_of(walker->blocks, step);

    ht_path_atom(path, taken);
    if (step <= HT_STEP_TAKEN || !ht_block_has_atom(block) || block->branch == HT_BRANCH_WAYPOINT ||
        path->state == HT_PATH_LOST)
        return;

    const uint32_t call = tracks_calls && taken && block->branch == HT_BRANCH_CALL ? LINK_CALL : 0;
    const ht_step next =
        path->state == HT_PATH_KNOWN ? ht_walker_enter(walker, path->pc, path->isa) : 0;
    if (path->state == HT_PATH_AFTER_BRANCH || ht_walker_may_link(walker, step, next))
        walker->links[step | taken] = (next ?: LINK_INDIRECT) | call;
}

/* The atoms of the packets at `*at`, oldest in bit 0, up to the first packet of another kind. */
HOT unsigned gather_atoms(const uint8_t **at, uint64_t *atoms)
{
    const uint64_t word = ht_load64(*at);
    const uint64_t others = (~(word & word << 1) & TOP_BITS) | UINT64_C(1) << 63;
    const uint64_t packets = word & (others ^ (others - 1)) >> 8;
    uint64_t bits = 0;
    uint32_t sum = 0;

#pragma GCC unroll 7
    for (int i = PACKETS_AT_ONCE - 1; i >= 0; i--) {
        const uint32_t entry = ht_atom_packets[packets >> 8 * i & 0xff];
        bits = bits << (entry & 63) | entry >> 8;
        sum += entry;
    }
    if (HT_UNLIKELY((uint8_t)sum > ATOMS_AT_ONCE)) {
        sum = ht_atom_packets[*(*at)++];
        bits = sum >> 8;
    } else {
        *at += __builtin_ctzll(others) / 8;
    }
    *atoms = bits;
    return (uint8_t)sum;
}

/* Walks in strides, with no check on the way, since the end of a short loop is hard to predict.
 * What it writes past the last atom is overwritten later. False if a link was missing. */
HOT bool stride(struct runner *runner, uint64_t atoms, unsigned count, ht_step *last)
{
    ht_step *out = runner->out;
    ht_step *const end = out + count;
    uint64_t link = runner->link;

    do {
#pragma GCC unroll 16
        for (unsigned i = 0; i < STRIDE; i++, atoms >>= 1) {
            const uint64_t step = link | (atoms & 1);
            *out++ = (ht_step)step;
            link = runner->links[step];
        }
    } while (out < end);
    const ht_step step = end[-1];
    link = runner->links[step];
    if (HT_UNLIKELY(!link))
        return false;
    *last = step;
    runner->link = (uint32_t)link;
    runner->out = end;
    return true;
}

/* Returns how many atoms are left when it meets a step without a link. */
HOT unsigned walk(struct runner *runner, struct ht_path *path, uint64_t *atoms, unsigned count,
                  ht_step *last, bool tracks_calls)
{
    for (; count; count--, *atoms >>= 1) {
        const ht_step step = runner->link | (*atoms & 1);
        const uint32_t link = runner->links[step];
        if (HT_UNLIKELY(!link))
            break;
        *runner->out++ = *last = step;
        runner->link = link;
        if (tracks_calls) {
            path->returns[runner->depth % HT_RETURN_STACK] = step;
            runner->depth += link / LINK_CALL;
            runner->link &= ~LINK_CALL;
        }
    }
    return count;
}

HOT bool enter(struct runner *runner, struct ht_path *path, uint64_t address)
{
    const ht_step step = ht_walker_enter(path->walker, address, path->isa);

    runner->links = path->walker->links;
    if (HT_LIKELY(step))
        runner->link = step;
    return step;
}

HOT bool take_return(struct runner *runner, struct ht_path *path)
{
    if (runner->link != LINK_INDIRECT || !runner->depth || !path->uses_returns)
        return false;
    const ht_step call = path->returns[(runner->depth - 1) % HT_RETURN_STACK];
    if (!enter(runner, path, ht_block_end(ht_block_of(path->walker->blocks, call))))
        return false;
    runner->depth--;
    return true;
}

/* False where the path has been handed back for good. */
HOT bool follow_atoms(struct runner *runner, struct ht_path *path, const uint8_t **at,
                      ht_step *last, bool tracks_calls)
{
    uint64_t atoms;
    unsigned count = gather_atoms(at, &atoms);

    if (!tracks_calls && (!count || HT_LIKELY(stride(runner, atoms, count, last))))
        return true;
    while ((count = walk(runner, path, &atoms, count, last, tracks_calls))) {
        if (tracks_calls && take_return(runner, path))
            continue;
        hand_back(runner, path, *last);
        learn(path, runner->link, atoms & 1, tracks_calls);
        *last = 0;
        atoms >>= 1;
        count--;
        if (!take_over(runner, path)) {
            for (; count; count--, atoms >>= 1)
                ht_path_atom(path, atoms & 1);
            return false;
        }
    }
    return true;
}

/* With branch broadcast, direct branches have an address too. */
HOT bool follow_address(struct runner *runner, struct ht_path *path, struct ht_parser *parser,
                        const uint8_t **at)
{
    const uint64_t payload = ht_load64(*at + 1);
    const struct address_form *form = &address_forms[**at % 16][payload >> 7 & 1];
    const uint64_t address = (parser->addresses[form->entry] & form->kept) |
                             (payload & form->upper) | (payload & form->second) << 1 |
                             (payload & form->first) << 2;

    if (HT_UNLIKELY(!form->size))
        return false;
    if (HT_LIKELY(runner->link == LINK_INDIRECT)
            ? !enter(runner, path, address)
            : ht_block_of(path->walker->blocks, runner->link)->address != address)
        return false;
    parser->addresses[2] = parser->addresses[1];
    parser->addresses[1] = parser->addresses[0];
    parser->addresses[0] = address;
    *at += form->size;
    return true;
}

/* The size of a field whose bytes go on while bit 7 is set, or 0 where that is above `most`. */
HOT unsigned field_size(uint64_t word, unsigned most)
{
    const uint64_t ends = ~word & TOP_BITS >> 8 * (8 - most);

    return ends ? (unsigned)__builtin_ctzll(ends) / 8 + 1 : 0;
}

HOT bool skip_timestamp(struct ht_parser *parser, const uint8_t **at, uint64_t due)
{
    uint64_t bits = ht_load64(*at + 1);
    const unsigned size = field_size(bits, 8);
    const unsigned cycles_size = field_size(ht_load64(*at + 1 + size), 3);
    const bool has_cycles = **at & 1;

    bits = (bits & 0x007f007f007f007f) | (bits & 0x7f007f007f007f00) >> 1;
    bits = (bits & 0x00003fff00003fff) | (bits & 0x3fff00003fff0000) >> 2;
    bits = (bits & 0x000000000fffffff) | (bits & 0x0fffffff00000000) >> 4;
    const uint64_t kept = UINT64_MAX << 7 * size;
    const uint64_t ticks = (parser->timestamp & kept) | (bits & ~kept);
    /* Time that steps back is held still, which the walker must do. */
    if (!size || (has_cycles && !cycles_size) || ticks >= due || ticks < parser->timestamp)
        return false;
    parser->timestamp = ticks;
    *at += 1 + size + (has_cycles ? cycles_size : 0);
    return true;
}

HOT bool skip_cycle_count(const uint8_t **at)
{
    const uint8_t header = **at;
    unsigned size = header < HT_ETM4_CYCLE_COUNT_F1;

    if (header == HT_ETM4_CYCLE_COUNT_F1 && !(size = field_size(ht_load64(*at + 1), 3)))
        return false;
    *at += 1 + size;
    return true;
}

HOT void run(struct ht_path *path, struct ht_parser *parser, bool tracks_calls)
{
    struct ht_walker *walker = path->walker;
    const uint8_t *at = parser->bytes.data + parser->at;
    const uint8_t *const end = parser->bytes.data + parser->bytes.size - READ_AHEAD;
    const bool skips_cycles = !walker->timed && !ht_cycle_counts_commit(parser->tracer);
    const uint64_t due = ht_clock_due(&path->clock);
    struct runner runner;
    ht_step last = 0;

    if (!take_over(&runner, path))
        return;
    for (bool going = true; going && at < end;) {
        if (HT_UNLIKELY(runner.out >= walker->limit)) {
            walker->out = runner.out;
            ht_walker_flush(walker);
            runner.out = walker->out;
        }
        if (!follow_atoms(&runner, path, &at, &last, tracks_calls)) {
            parser->at = (size_t)(at - parser->bytes.data);
            return;
        }
        const uint8_t header = *at;
        if (HT_LIKELY(header / 16 == HT_ETM4_ADDRESS_MATCH / 16))
            going = follow_address(&runner, path, parser, &at);
        else if (header / 2 == HT_ETM4_TIMESTAMP / 2)
            going = skip_timestamp(parser, &at, due);
        else if (header >= HT_ETM4_CYCLE_COUNT_F2 && header < HT_ETM4_CYCLE_COUNT_F3 + 16)
            going = skips_cycles && skip_cycle_count(&at);
        else
            going = header >= HT_ETM4_ATOMS;
    }
    hand_back(&runner, path, last);
    parser->at = (size_t)(at - parser->bytes.data);
}

void ht_sprint(struct ht_path *path, struct ht_parser *parser, bool tracks_calls)
{
    const uint64_t timestamp = parser->timestamp;

    if (path->state == HT_PATH_LOST || !path->on || !path->has_context ||
        path->sync_at != SIZE_MAX || parser->at + READ_AHEAD >= parser->bytes.size)
        return;
    if (tracks_calls)
        run(path, parser, true);
    else
        run(path, parser, false);
    if (path->walker->out >= path->walker->limit)
        ht_walker_flush(path->walker);
    if (parser->timestamp != timestamp)
        ht_clock_timestamp(&path->clock, parser->timestamp);
}
