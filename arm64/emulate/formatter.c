#include "arm64/emulate/formatter.h"

#include "common/perfdata/put.h"

enum {
    AUXILIARY = HT_FRAME_SIZE - 1, /* the byte that holds one more bit for each even byte */
    RESTATE_ID_AFTER = 32,         /* frames, so that a wrapped buffer can be read */
};

static void advance(struct ht_formatter *formatter)
{
    if (++formatter->filled < AUXILIARY)
        return;
    ht_put(&formatter->frames, formatter->frame, HT_FRAME_SIZE);
    formatter->frame[AUXILIARY] = 0;
    formatter->filled = 0;
    formatter->unnamed_frames++;
}

static void put_data(struct ht_formatter *formatter, uint8_t byte)
{
    const unsigned at = formatter->filled;

    formatter->frame[at] = at % 2 ? byte : byte & 0xfe;
    if (at % 2 == 0)
        formatter->frame[AUXILIARY] |= (uint8_t)((byte & 1) << at / 2);
    advance(formatter);
}

/* An ID takes an even byte. At an odd one it swaps places with the data before it, and its
 * auxiliary bit says that this data still belongs to the old source. */
static void put_id(struct ht_formatter *formatter, uint8_t id)
{
    uint8_t *frame = formatter->frame;
    const unsigned even = formatter->filled & ~1U;

    if (formatter->filled != even) {
        frame[even + 1] = frame[even] | (frame[AUXILIARY] >> even / 2 & 1);
        frame[AUXILIARY] |= (uint8_t)(1 << even / 2);
    }
    frame[even] = (uint8_t)(id << 1 | 1);
    formatter->id = id;
    advance(formatter);
    formatter->unnamed_frames = 0;
}

void ht_formatter_put(struct ht_formatter *formatter, uint8_t id, struct ht_bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        if (id != formatter->id ||
            (formatter->filled == 0 && formatter->unnamed_frames >= RESTATE_ID_AFTER))
            put_id(formatter, id);
        put_data(formatter, bytes.data[i]);
    }
}

void ht_formatter_flush(struct ht_formatter *formatter)
{
    put_id(formatter, 0);
    for (unsigned i = 0; i < AUXILIARY || formatter->filled; i++)
        put_data(formatter, 0);
}
