#include "x86_64/decode/reference.h"

#include <intel-pt.h>

#include "x86_64/decode/feed.h"
#include "x86_64/decode/follower.h"

const bool ht_pt_has_reference = true;

/* The follower asks for no more instructions than a route holds, so libipt cannot loop for ever. */
struct reference {
    struct ht_pt_follower follower;
    struct pt_config config;
    struct ht_pt_feed feed;
    struct pt_insn_decoder *decoder; /* of the segment in hand */
    int status;                      /* of the last call; negative until the next restart */
    struct pt_insn next;
    bool has_next;
};

static struct reference *reference_of(struct ht_pt_follower *follower)
{
    return (struct reference *)follower;
}

static int read_code(uint8_t *buffer, size_t size, HT_UNUSED const struct pt_asid *asid,
                     uint64_t ip, void *walker)
{
    const struct ht_bytes code = ht_bytes_slice(ht_walker_code(walker, ip), 0, size);

    if (!code.size)
        return -pte_nomap;
    memcpy(buffer, code.data, code.size);
    return (int)code.size;
}

static void restart(struct ht_pt_follower *follower)
{
    struct reference *engine = reference_of(follower);

    engine->has_next = false;
    engine->status =
        pt_insn_sync_set(engine->decoder, ht_pt_feed_splice(&engine->feed, &follower->reader,
                                                            follower->ip, follower->tnt));
}

/* An instruction whose outcome libipt cannot find still comes with its address and size. */
static bool fetch(struct reference *engine)
{
    struct pt_event event;

    if (engine->has_next)
        return true;
    while (engine->status >= 0 && engine->status & pts_event_pending)
        engine->status = pt_insn_event(engine->decoder, &event, sizeof(event));
    if (engine->status < 0)
        return false;
    engine->next.mode = ptem_unknown;
    engine->status = pt_insn_next(engine->decoder, &engine->next, sizeof(engine->next));
    return engine->has_next = engine->next.mode != ptem_unknown;
}

static bool next_address(struct ht_pt_follower *follower, uint64_t *address)
{
    struct reference *engine = reference_of(follower);

    if (!fetch(engine))
        return false;
    *address = engine->next.ip;
    return true;
}

static bool pass(struct ht_pt_follower *follower, const struct ht_block *block)
{
    struct reference *engine = reference_of(follower);
    uint64_t address = block->address;

    for (unsigned i = 0; i < block->instructions; i++) {
        if (!fetch(engine) || engine->next.ip != address)
            return false;
        address += engine->next.size;
        engine->has_next = false;
    }
    return address == ht_block_end(block);
}

void *ht_pt_reference_create(const struct ht_trace *trace, struct ht_walker *walker,
                             HT_UNUSED struct ht_error *err)
{
    static const struct ht_pt_guide guide = {restart, next_address, pass};
    const struct ht_pt_settings *settings = &((const struct ht_pt_trace *)trace)->settings;
    struct reference *engine = HT_NEW(struct reference);
    struct pt_config *config = &engine->config;

    ht_pt_follower_init(&engine->follower, trace, walker, &guide);
    pt_config_init(config);
    if (settings->family) {
        config->cpu =
            (struct pt_cpu){pcv_intel, settings->family, settings->model, settings->stepping};
        pt_cpu_errata(&config->errata, &config->cpu);
    }
    /* The workaround is harmless on a CPU without the erratum, or one that libipt does not know. */
    config->errata.bdm70 = 1;
    return engine;
}

bool ht_pt_reference_decode(void *context, const struct ht_segment *segment)
{
    struct reference *engine = context;
    struct ht_pt_follower *follower = &engine->follower;

    ht_pt_feed_load(&engine->feed, ((const struct ht_pt_segment *)segment)->data);
    engine->config.begin = engine->feed.bytes;
    engine->config.end = engine->feed.bytes + engine->feed.size;
    engine->decoder = pt_insn_alloc_decoder(&engine->config);
    if (!engine->decoder)
        abort(); /* out of memory, as for any other allocation */
    pt_image_set_callback(pt_insn_get_image(engine->decoder), read_code, follower->walker);

    ht_pt_follower_start(follower, segment);
    while (ht_pt_follow(follower) && !ht_walker_cancelled(follower->walker))
        ;
    pt_insn_free_decoder(engine->decoder);
    ht_pt_feed_release(&engine->feed);
    return true;
}

void ht_pt_reference_destroy(void *context)
{
    struct reference *engine = context;

    ht_pt_follower_release(&engine->follower);
    free(engine);
}
