// SPDX-License-Identifier: GPL-2.0
/* Even bytes of a frame hold an ID (bit 0 set) or data whose bit 0 is kept in the last byte. */
#include "formatter.h"

#include <linux/moduleparam.h>
#include <linux/string.h>

#define FLAGS (FRAME_SIZE - 1)

static bool dead_ram;
module_param(dead_ram, bool, 0644);
MODULE_PARM_DESC(dead_ram, "the sinks' memory reads as zeros, as when an IOMMU blocks an ETR");

void formatter_start(struct formatter *formatter, u8 *ram, unsigned long capacity)
{
    *formatter = (struct formatter){.capacity = capacity};
    formatter->ram = ram;
}

static void advance(struct formatter *formatter)
{
    if (++formatter->filled < FLAGS)
        return;
    if (dead_ram)
        memset(formatter->frame, 0, FRAME_SIZE);
    memcpy(formatter->ram + formatter->written % formatter->capacity, formatter->frame, FRAME_SIZE);
    memset(formatter->frame, 0, FRAME_SIZE);
    formatter->written += FRAME_SIZE;
    formatter->filled = 0;
}

static void put_data(struct formatter *formatter, u8 byte)
{
    const unsigned int at = formatter->filled;

    formatter->frame[at] = at % 2 ? byte : byte & ~1;
    if (at % 2 == 0)
        formatter->frame[FLAGS] |= (byte & 1) << at / 2;
    advance(formatter);
}

static void put_id(struct formatter *formatter, u8 id)
{
    u8 *frame = formatter->frame;
    const unsigned int at = formatter->filled, even = at & ~1U;

    /* An ID cannot stand at an odd place. It goes before the last data byte, with the flag that
     * says that this byte is still the old source's. */
    if (at != even) {
        frame[at] = frame[even] | (frame[FLAGS] >> even / 2 & 1);
        frame[FLAGS] |= 1 << even / 2;
    }
    frame[even] = id << 1 | 1;
    advance(formatter);
}

void formatter_put(struct formatter *formatter, u8 id, const u8 *bytes, unsigned int size)
{
    if (size)
        put_id(formatter, id);
    for (unsigned int i = 0; i < size; i++)
        put_data(formatter, bytes[i]);
}

void formatter_flush(struct formatter *formatter)
{
    if (formatter->filled)
        put_id(formatter, 0);
    while (formatter->filled)
        put_data(formatter, 0);
}
