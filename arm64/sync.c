#include "arm64/sync.h"

#include "arm64/packet.h"

size_t ht_find_sync(const struct ht_tracer *tracer, struct ht_bytes bytes, size_t from)
{
    enum {
        ETM3_ASYNC_SIZE = 6
    };
    static const uint8_t async[HT_ETM4_ASYNC_SIZE] = {[HT_ETM4_ASYNC_SIZE - 1] = 0x80};
    static const uint8_t stm_async[] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
    const bool stm = tracer->protocol == HT_PROTOCOL_STM;
    const size_t size = ht_tracer_is_etm4(tracer) ? sizeof(async) : ETM3_ASYNC_SIZE;

    if (from >= bytes.size)
        return bytes.size;
    const uint8_t *found =
        stm ? memmem(bytes.data + from, bytes.size - from, stm_async, sizeof(stm_async))
            : memmem(bytes.data + from, bytes.size - from, async + sizeof(async) - size, size);
    if (!found)
        return bytes.size;
    /* STM's is 21 nibbles of ones, and may start in the middle of a byte. */
    const size_t at = (size_t)(found - bytes.data);
    return stm && at > from && found[-1] >= 0xf0 ? at - 1 : at;
}

bool ht_is_padding(struct ht_bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] && bytes.data[i] != HT_ETM4_IGNORE)
            return false;
    return true;
}

/* Looks for a context and an address with nothing between them that needs either. */
static bool is_placed(struct ht_parser *parser, struct ht_packet *packet)
{
    bool address = false;
    bool context = false;

    for (;; ht_parse_packet(parser, packet)) {
        if (packet->kind != HT_PACKET_PLACE && packet->kind != HT_PACKET_TIMESTAMP)
            return false;
        address |= packet->has_address;
        context |= packet->has_context;
        if (address && context)
            return true;
    }
}

struct ht_cut ht_judge_cut(const struct ht_tracer *tracer, struct ht_bytes bytes)
{
    struct ht_parser parser = {tracer, ht_bytes_slice(bytes, 0, HT_CUT_LOOKAHEAD),
                               .at = HT_ETM4_ASYNC_SIZE};
    struct ht_packet packet;
    struct ht_cut cut = {0};
    bool atoms = false;

    ht_parse_packet(&parser, &packet);
    if (packet.kind != HT_PACKET_TRACE_INFO || packet.commit)
        return cut;
    for (;;) {
        ht_parse_packet(&parser, &packet);
        switch (packet.kind) {
        case HT_PACKET_PLACE:
            cut.shared = cut.restarts ? 0 : packet.start;
            /* Speculative atoms are committed too late for the segment before. */
            cut.possible = !(atoms && (cut.restarts || ht_tracer_speculates(tracer))) &&
                           is_placed(&parser, &packet);
            return cut;
        case HT_PACKET_TRACE_ON:
            cut.restarts = true;
            break;
        case HT_PACKET_ATOMS:
        case HT_PACKET_CYCLES:
            atoms = true;
            break;
        case HT_PACKET_TIMESTAMP:
        case HT_PACKET_TIMESTAMP_MARKER:
        case HT_PACKET_EXCEPTION_RETURN:
        case HT_PACKET_EVENT:
        case HT_PACKET_IGNORE:
            break;
        default:
            return cut;
        }
    }
}

bool ht_first_timestamp(const struct ht_tracer *tracer, struct ht_bytes bytes, uint64_t *ticks)
{
    struct ht_parser parser = {tracer, bytes, .at = 0};
    struct ht_packet packet;

    do
        ht_parse_packet(&parser, &packet);
    while (packet.kind != HT_PACKET_TIMESTAMP && packet.kind < HT_PACKET_MALFORMED);
    *ticks = packet.kind == HT_PACKET_TIMESTAMP ? packet.value : 0;
    return packet.kind == HT_PACKET_TIMESTAMP;
}
