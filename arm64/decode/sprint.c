#include "arm64/decode/sprint.h"

#include "arm64/decode/runs.h"

/* What the loop keeps in registers. */
struct runner {
    ht_step *out;
    const uint32_t *links;
    uint32_t link; /* the one that led to the block that comes next */
    uint32_t depth;
};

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

HOT void hand_back(const struct runner *runner, struct ht_path *path)
{
    const struct ht_blocks *blocks = path->walker->blocks;

    path->depth = runner->depth;
    path->state = runner->link == LINK_INDIRECT ? HT_PATH_AFTER_BRANCH : HT_PATH_KNOWN;
    if (runner->link != LINK_INDIRECT)
        path->pc = ht_block_of(blocks, runner->link)->address;
    else if (runner->out != path->walker->out)
        path->pc = ht_block_last(ht_block_of(blocks, runner->out[-1]));
    path->walker->out = runner->out;
}

/* The end of a short loop is hard to predict, so this overshoots. False if a link was missing. */
HOT bool walk_in_strides(struct runner *runner, uint64_t atoms, unsigned count)
{
    uint32_t link = runner->link;

    for (unsigned done = 0; done < count; done += STRIDE)
        link = stride(runner->links, link, atoms >> done, runner->out + done);
    link = runner->links[runner->out[count - 1]];
    if (HT_UNLIKELY(!link))
        return false;
    runner->link = link;
    runner->out += count;
    return true;
}

/* Walks one atom at a time, and returns how many are left after an indirect branch or before a step
 * without a link. */
HOT unsigned walk(struct runner *runner, struct ht_path *path, uint64_t *atoms, unsigned count,
                  bool tracks_calls)
{
    for (; count; count--, *atoms >>= 1) {
        const uint32_t taken = *atoms & 1;
        const ht_step step = runner->link | taken;
        const uint32_t link = runner->links[step];
        *runner->out = step;
        if (HT_UNLIKELY((int32_t)link <= LINK_INDIRECT)) {
            if (link != LINK_INDIRECT)
                break;
            runner->out++;
            runner->link = link;
            *atoms >>= 1;
            return count - 1;
        }
        runner->out++;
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
    const ht_step call =
        path->returns[(runner->depth - 1) % HT_RETURN_STACK] & ~(ht_step)HT_STEP_TAKEN;
    const uint32_t site = runner->links[call];

    if (HT_LIKELY(site & LINK_RETURN_SITE)) {
        runner->link = site & ~LINK_RETURN_SITE;
    } else {
        if (!enter(runner, path, ht_block_end(ht_block_of(path->walker->blocks, call))))
            return false;
        if (!site && ht_walker_may_link(path->walker, call, runner->link))
            path->walker->links[call] = runner->link | LINK_RETURN_SITE;
    }
    runner->depth--;
    return true;
}

/* False where the path has been handed back for good. */
HOT bool follow_atoms(struct runner *runner, struct ht_path *path, const uint8_t **at,
                      bool tracks_calls)
{
    uint64_t atoms;
    unsigned count = gather_atoms(at, &atoms);

    if (!tracks_calls && (!count || HT_LIKELY(walk_in_strides(runner, atoms, count))))
        return true;
    while ((count = walk(runner, path, &atoms, count, tracks_calls))) {
        if (tracks_calls && take_return(runner, path))
            continue;
        const bool learnt = ht_learn_link(path->walker, runner->link | (atoms & 1), tracks_calls);
        runner->links = path->walker->links;
        if (learnt)
            continue;
        hand_back(runner, path);
        do {
            ht_path_atom(path, atoms & 1);
            atoms >>= 1;
            if (!--count && !take_over(runner, path))
                return false;
        } while (count && !take_over(runner, path));
    }
    return true;
}

/* With branch broadcast, direct branches have an address too. */
HOT bool follow_address(struct runner *runner, struct ht_path *path, struct ht_parser *parser,
                        const uint8_t **at)
{
    uint64_t address;
    const unsigned size = read_address(*at, parser->addresses, 1, &address);

    if (HT_UNLIKELY(!size))
        return false;
    if (HT_LIKELY(runner->link == LINK_INDIRECT)
            ? !enter(runner, path, address)
            : ht_block_of(path->walker->blocks, runner->link)->address != address)
        return false;
    parser->addresses[2] = parser->addresses[1];
    parser->addresses[1] = parser->addresses[0];
    parser->addresses[0] = address;
    *at += size;
    return true;
}

HOT void follow_runs(struct runner *runner, struct ht_walker *walker, struct ht_parser *parser,
                     const uint8_t **at, struct skippable skippable)
{
    walker->out = runner->out;
    parser->at = (size_t)(*at - parser->bytes.data);
    runner->link = ht_follow_runs(walker, parser, runner->link, skippable);
    runner->out = walker->out;
    runner->links = walker->links;
    *at = parser->bytes.data + parser->at;
}

HOT void run(struct ht_path *path, struct ht_parser *parser, bool tracks_calls)
{
    struct ht_walker *walker = path->walker;
    const uint8_t *at = parser->bytes.data + parser->at;
    const uint8_t *const end = parser->bytes.data + parser->bytes.size - READ_AHEAD;
    const struct skippable skippable = {ht_clock_due(&path->clock),
                                        !walker->timed && !ht_cycle_counts_commit(parser->tracer)};
    struct runner runner;

    if (!take_over(&runner, path))
        return;
    while (at < end) {
        if (HT_UNLIKELY(runner.out >= walker->limit)) {
            hand_back(&runner, path);
            ht_walker_flush(walker);
            runner.out = walker->out;
        }
        if (!follow_atoms(&runner, path, &at, tracks_calls)) {
            parser->at = (size_t)(at - parser->bytes.data);
            return;
        }
        if (!is_plain_address(*at)) {
            if (!skip_to_atoms(&at, &parser->timestamp, skippable))
                break;
        } else if (!follow_address(&runner, path, parser, &at)) {
            break;
        } else if (!tracks_calls) {
            follow_runs(&runner, walker, parser, &at, skippable);
        }
    }
    hand_back(&runner, path);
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
