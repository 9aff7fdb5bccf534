#include "x86_64/decode/feed.h"

#include "common/base/containers.h"
#include "x86_64/decode/instruction.h"

enum {
    HEADROOM = 64,
    /* The second bytes of extended packets. */
    PSB = 0x82,
    PSBEND = 0x23,
    LONG_TNT = 0xa3,
    EXSTOP_WITH_FUP = 0xe2,
};

static bool is_of_the_path(const struct ht_pt_packet *packet)
{
    return packet->kind >= HT_PT_TNT && packet->kind <= HT_PT_OVF &&
           (packet->kind != HT_PT_TNT || packet->payload > 1);
}

/* A FUP must stay, since later addresses are compressed against it. This gives it a packet to bind
 * to that has no effect on the path. */
static void excuse_fup(uint8_t *at)
{
    at[0] = HT_PT_HEADER_EXTENDED;
    at[1] = EXSTOP_WITH_FUP;
}

void ht_pt_feed_load(struct ht_pt_feed *feed, struct ht_bytes data)
{
    const uint8_t *end = data.data + data.size;
    struct ht_pt_parser parser = {ht_pt_find_psb(data.data, end), end, 0};
    const uint8_t *after_psb = parser.at;
    uint8_t *owner =
        NULL; /* the packet to which a FUP would belong, if libipt does not know that */
    bool in_status = false;

    feed->original = data.data;
    arrsetlen(feed->blanked, data.size + 1);
    memset(feed->blanked, 0, data.size);
    while (parser.at < end) {
        const uint8_t *at = parser.at;
        uint8_t *copy = feed->blanked + (at - data.data);
        const struct ht_pt_packet packet = ht_pt_parse(&parser);
        if (packet.kind <= HT_PT_CUT) {
            parser.at = ht_pt_find_psb(at - HT_MIN(at - after_psb, HT_PT_PSB_SIZE), end);
            continue;
        }
        if (packet.kind == HT_PT_FUP && owner)
            excuse_fup(owner);
        if (is_of_the_path(&packet)) {
            memcpy(copy, at, packet.size);
            owner = NULL;
        }
        if (packet.kind == HT_PT_PSB)
            after_psb = parser.at;
        if (packet.kind >= HT_PT_PSB && packet.kind <= HT_PT_OVF)
            in_status = packet.kind == HT_PT_PSB;
        if (packet.fup_follows || (packet.kind == HT_PT_MODE_EXEC && !in_status))
            owner = copy;
    }
    arrsetlen(feed->bytes, HEADROOM + data.size);
    memcpy(feed->bytes + HEADROOM, feed->blanked, data.size);
}

void ht_pt_feed_release(struct ht_pt_feed *feed)
{
    arrfree(feed->blanked);
    arrfree(feed->bytes);
}

/* The splice is written from back to front. These return the new front. */
static uint8_t *put_before(uint8_t *front, uint64_t value, size_t size)
{
    const uint64_t little = htole64(value);

    return memcpy(front - size, &little, size);
}

static uint8_t *put_extended(uint8_t *front, uint8_t header)
{
    return put_before(front, (uint64_t)header << 8 | HT_PT_HEADER_EXTENDED, 2);
}

static uint8_t *put_full_ip(uint8_t *front, uint8_t header, uint64_t ip)
{
    return put_before(put_before(front, ip, sizeof(ip)),
                      (header & HT_PT_HEADER_IP_MASK) | HT_PT_IP_FULL << HT_PT_IP_BYTES_SHIFT, 1);
}

/* The new PSB+ changes the last IP, so the first address after it is written out in full. */
static uint8_t *put_packets(struct ht_pt_feed *feed, const struct ht_pt_reader *reader)
{
    const uint8_t *start = feed->blanked + (reader->parser.at - feed->original);
    struct ht_pt_parser parser = {start, feed->blanked + arrlenu(feed->bytes) - HEADROOM, 0};

    for (;;) {
        const size_t passed = (size_t)(parser.at - start);
        const struct ht_pt_packet packet = ht_pt_parse(&parser);
        const unsigned ip_bytes = packet.header >> HT_PT_IP_BYTES_SHIFT;
        uint8_t *front = feed->bytes + HEADROOM + (start - feed->blanked) + passed;
        if (ht_pt_carries_ip(packet.kind) && ip_bytes != HT_PT_IP_SUPPRESSED)
            front = put_full_ip(front + packet.size, packet.header,
                                ht_pt_expand_ip(reader->last_ip, ip_bytes, packet.payload));
        else if (packet.kind > HT_PT_CUT && packet.kind != HT_PT_PSB)
            continue;
        return memcpy(front - passed, start, passed);
    }
}

size_t ht_pt_feed_splice(struct ht_pt_feed *feed, const struct ht_pt_reader *reader, uint64_t ip,
                         uint64_t tnt)
{
    static const uint8_t modes[] = {
        [HT_X86_64] = HT_PT_MODE_CS_L, [HT_X86_32] = HT_PT_MODE_CS_D, [HT_X86_16] = 0};
    uint8_t *front = put_packets(feed, reader);

    if (tnt > 1)
        front = put_extended(put_before(front, tnt, 6), LONG_TNT);
    front = put_full_ip(put_extended(front, PSBEND), HT_PT_HEADER_FUP, ip);
    front = put_before(front, (uint64_t)modes[reader->isa] << 8 | HT_PT_HEADER_MODE, 2);
    for (size_t size = 0; size < HT_PT_PSB_SIZE; size += 2)
        front = put_extended(front, PSB);
    return (size_t)(front - feed->bytes);
}
