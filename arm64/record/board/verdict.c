#include "arm64/record/board/verdict.h"

#include <inttypes.h>
#include <stdio.h>

#include "arm64/frames.h"
#include "arm64/packet.h"
#include "arm64/sync.h"
#include "common/base/containers.h"
#include "common/base/text.h"

struct ht_verdict ht_verdict(enum ht_stage failed, const char *format, ...)
{
    HT_AUTO_FREE char *detail = HT_FORMAT_ARGUMENTS(format);
    struct ht_verdict verdict = {.failed = failed};
    snprintf(verdict.detail, sizeof(verdict.detail), "%s", detail);
    return verdict;
}

static struct ht_bytes bytes_of(const uint8_t *vector)
{
    return (struct ht_bytes){vector, arrlenu(vector)};
}

static struct ht_verdict judge_stream(const struct ht_specimen *specimen, struct ht_bytes stream)
{
    /* No option is on whose packets differ between cores of one protocol. */
    const struct ht_tracer tracer = ht_tracer_default(specimen->is_ete    ? HT_PROTOCOL_ETE
                                                      : specimen->is_etm3 ? HT_PROTOCOL_ETM3
                                                                          : HT_PROTOCOL_ETM4);
    struct ht_parser parser = {
        .tracer = &tracer,
        .bytes = stream,
        .at = ht_find_sync(&tracer, stream, 0),
    };
    if (parser.at == stream.size)
        return ht_verdict(HT_STAGE_SYNC, "no A-sync in %zu bytes", stream.size);
    if (!specimen->has_timestamps)
        return ht_verdict(HT_STAGE_NONE, "%zu bytes; timestamps not checked", stream.size);

    uint64_t first = 0, last = 0;
    unsigned timestamps = 0, branches = 0;
    for (struct ht_packet packet = {0}; packet.kind != HT_PACKET_END;) {
        ht_parse_packet(&parser, &packet);
        branches += packet.atom_count;
        if (packet.kind == HT_PACKET_TIMESTAMP) {
            last = packet.value;
            first = timestamps++ ? first : last;
        }
    }
    if (last <= first)
        return ht_verdict(HT_STAGE_TIMESTAMPS, "%u of them, from %" PRIu64 " to %" PRIu64,
                          timestamps, first, last);
    return ht_verdict(HT_STAGE_NONE, "%zu bytes, %u branches, %s ticks", stream.size, branches,
                      ht_count(last - first).text);
}

struct ht_verdict ht_judge_specimen(const struct ht_specimen *specimen)
{
    const struct ht_bytes trace = bytes_of(specimen->trace);
    if (!trace.size)
        return ht_verdict(HT_STAGE_BYTES, specimen->refused ? "the driver would not start the path"
                                                            : "the sink stayed empty");
    if (specimen->unframed)
        return judge_stream(specimen, trace);

    __attribute__((cleanup(ht_deframer_release))) struct ht_deframer deframer = {0};
    ht_deframer_start(&deframer, trace, HT_FRAMES_MEMORY);
    while (ht_deframer_step(&deframer) != HT_DEFRAMED_ALL)
        continue;
    unsigned busiest = 1;
    for (unsigned id = 1; ht_is_trace_id(id); id++) {
        if (arrlenu(deframer.lanes[id]) > arrlenu(deframer.lanes[busiest]))
            busiest = id;
    }
    if (trace.size % HT_FRAME_SIZE || !arrlenu(deframer.lanes[busiest]))
        return ht_verdict(HT_STAGE_FRAMES, "%zu bytes, which %s", trace.size,
                          trace.size % HT_FRAME_SIZE ? "are not whole frames" : "name no source");
    if (!arrlenu(deframer.lanes[specimen->id]))
        return ht_verdict(HT_STAGE_TRACE_ID, "%#x came instead of %#x", busiest, specimen->id);
    return judge_stream(specimen, bytes_of(deframer.lanes[specimen->id]));
}
