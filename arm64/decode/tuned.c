#include "arm64/decode/tuned.h"

#include "arm64/decode/follow.h"
#include "arm64/decode/speculation.h"
#include "arm64/decode/sprint.h"
#include "common/base/containers.h"

struct engine {
    const struct ht_arm_trace *trace;
    struct ht_walker *walker;
    bool tracks_calls; /* some tracer has a return stack; all of them share the links */
    struct ht_path path;
    struct ht_speculation speculation;
};

void *ht_arm_tuned_create(const struct ht_trace *trace, struct ht_walker *walker,
                          HT_UNUSED struct ht_error *err)
{
    struct engine *engine = HT_NEW(struct engine);

    engine->trace = (const struct ht_arm_trace *)trace;
    engine->walker = walker;
    for (size_t i = 0; i < arrlenu(engine->trace->tracers); i++)
        engine->tracks_calls |= ht_tracer_enables(&engine->trace->tracers[i], HT_TRCCONFIGR_RS);
    return engine;
}

void ht_arm_tuned_destroy(void *context)
{
    struct engine *engine = context;

    ht_speculation_release(&engine->speculation);
    free(engine);
}

static struct ht_halt follow_stretch(void *context, size_t from)
{
    struct engine *engine = context;
    struct ht_path *path = &engine->path;
    const struct ht_tracer *tracer = path->segment->tracer;
    const bool speculates = ht_tracer_speculates(tracer);
    const bool t32 = ht_path_knows_t32_atoms(path);
    struct ht_parser parser = {tracer, path->segment->bytes, .at = from};
    struct ht_packet packet;
    struct ht_halt halt;

    do {
        ht_parse_packet(&parser, &packet);
        if (ht_packet_halts(tracer, &packet, &halt))
            return halt;
    } while (packet.kind != HT_PACKET_TRACE_INFO);
    ht_speculation_start(&engine->speculation, packet.commit);

    do {
        if (packet.has_context && !(packet.context.info & HT_ETM4_CONTEXT_SF) && !t32)
            return (struct ht_halt){.uncovered = true};
        if (!speculates) {
            ht_follow(path, &packet);
            if (!t32)
                ht_sprint(path, &parser, engine->tracks_calls);
        } else if (!ht_speculation_add(&engine->speculation, path, &packet)) {
            return (struct ht_halt){HT_PACKET_MALFORMED, packet.start, false};
        }
        ht_parse_packet(&parser, &packet);
    } while (!ht_packet_halts(tracer, &packet, &halt));
    ht_speculation_end(&engine->speculation, path, halt.cause);
    return halt;
}

bool ht_arm_tuned_decode(void *context, const struct ht_segment *segment)
{
    struct engine *engine = context;

    return ht_path_decode(&engine->path, engine->trace, engine->walker,
                          (const struct ht_arm_segment *)segment, follow_stretch, engine);
}
