#include "arm64/decode/alignment.h"

#include "arm64/packet.h"
#include "arm64/sync.h"
#include "common/base/containers.h"

enum {
    FIRST_SAMPLE = 32 * 1024,
    LARGEST_SAMPLE = 512 * 1024, /* for trace with a long sync period */
    SYNC_POINTS = 4,
};

/* Returns how many FSYNCs were out of place. */
static unsigned unpack_all(struct ht_deframer *deframer, struct ht_bytes data,
                           enum ht_frame_format format)
{
    ht_deframer_start(deframer, data, format);
    while (ht_deframer_step(deframer) != HT_DEFRAMED_ALL)
        continue;
    return deframer->misplaced;
}

/* Taking the wrong byte for the flags leaves some sync patterns whole, but little that follows. */
static uint64_t points_after_sync(struct ht_bytes lane, size_t at, const struct ht_tracer *tracer)
{
    enum {
        I_SYNC_AT = 6,
        I_SYNC = 0x08,
        POINTS_OF_PACKETS = 256
    };

    if (!ht_tracer_is_etm4(tracer))
        return at + I_SYNC_AT < lane.size && lane.data[at + I_SYNC_AT] == I_SYNC;

    struct ht_parser parser = {tracer, lane, .at = at};
    struct ht_packet packet;
    uint64_t points = 0;
    do
        ht_parse_packet(&parser, &packet);
    while (packet.kind < HT_PACKET_MALFORMED && ++points < POINTS_OF_PACKETS);
    return packet.kind == HT_PACKET_END ? POINTS_OF_PACKETS : points;
}

static uint64_t points_of(struct ht_bytes frames, const struct ht_tracer *tracer)
{
    struct ht_deframer deframer = {0};
    uint64_t points = 0;

    unpack_all(&deframer, frames, HT_FRAMES_MEMORY);
    for (unsigned id = 1; ht_is_trace_id(id); id++) {
        const struct ht_bytes lane = {deframer.lanes[id], arrlenu(deframer.lanes[id])};
        for (size_t at = 0; (at = ht_find_sync(tracer, lane, at)) < lane.size;
             at += HT_SYNC_MOST_BYTES)
            points += SYNC_POINTS + points_after_sync(lane, at, tracer);
    }
    ht_deframer_release(&deframer);
    return points;
}

void ht_align_frames(struct ht_arm_chunk *chunk)
{
    const struct ht_bytes dump = chunk->data;
    size_t best = 0;
    uint64_t most = 0;

    for (size_t sample = FIRST_SAMPLE; !most && sample <= LARGEST_SAMPLE; sample *= 4) {
        for (size_t offset = 0; offset < HT_FRAME_SIZE; offset++) {
            const uint64_t points = points_of(ht_bytes_slice(dump, offset, sample), chunk->tracer);
            /* A tie goes to the offset that leaves the end of the dump aligned, and then to 0. */
            if (points > most ||
                (points && points == most && offset == dump.size % HT_FRAME_SIZE)) {
                most = points;
                best = offset;
            }
        }
    }
    chunk->data = ht_bytes_slice(dump, best, UINT64_MAX);
}

enum ht_frame_format ht_port_format(struct ht_bytes capture)
{
    const struct ht_bytes sample = ht_bytes_slice(capture, 0, LARGEST_SAMPLE);
    struct ht_deframer deframer = {0};
    const unsigned as_port = unpack_all(&deframer, sample, HT_FRAMES_PORT);
    const unsigned as_dstream = as_port ? unpack_all(&deframer, sample, HT_FRAMES_DSTREAM) : 0;

    ht_deframer_release(&deframer);
    return as_dstream < as_port ? HT_FRAMES_DSTREAM : HT_FRAMES_PORT;
}
