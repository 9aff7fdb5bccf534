/* SPDX-License-Identifier: GPL-2.0 */
/* The CoreSight formatter, which weaves its sources into 16-byte frames in a circular RAM. */
#pragma once

#include <linux/types.h>

#define FRAME_SIZE 16

struct formatter {
    u8 *ram;
    unsigned long capacity;
    unsigned long written; /* more than `capacity` once the RAM has wrapped */
    u8 frame[FRAME_SIZE];
    unsigned int filled;
};

void formatter_start(struct formatter *formatter, u8 *ram, unsigned long capacity);
void formatter_put(struct formatter *formatter, u8 id, const u8 *bytes, unsigned int size);
/* Pads the open frame under the null ID. */
void formatter_flush(struct formatter *formatter);
