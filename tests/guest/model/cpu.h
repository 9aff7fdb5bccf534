/* SPDX-License-Identifier: GPL-2.0 */
/* What a model trace unit is told of the code that runs. etm.c or pt.c is the unit. */
#pragma once

#include <linux/perf_event.h>

#include "loop.h"

struct call {
    u64 address;
    unsigned int turns;
    u32 *random;
};

/* Whether the next turn of this call skips the nop. */
bool call_skips(const struct call *call);
bool call_in_kernel(const struct call *call);
/* Whether the event's modifiers and address ranges let this call be traced. */
bool call_is_wanted(const struct call *call, struct perf_event *event);

/* The packets of one call: a byte a turn, and what stands around them. */
struct packets {
    unsigned int size;
    u8 bytes[TURNS_A_CALL + 128];
};
/* Appends the low `size` bytes of `value`, least significant first. */
void put(struct packets *packets, u64 value, unsigned int size);

int unit_register(void);
void unit_unregister(void);
/* Runs on the calling thread's CPU, with interrupts off. */
void unit_trace(const struct call *call);

/* A read-only sysfs file with fixed text. */
ssize_t fixed_show(struct device *device, struct device_attribute *attribute, char *text);
#define FIXED(name, text) \
    (&(&(struct dev_ext_attribute){__ATTR(name, 0444, fixed_show, NULL), text})->attr.attr)
