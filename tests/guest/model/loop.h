/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The one piece of code that the models can trace, and how a program says that it runs it.
 * truth.py works out the same path on its own. */
#pragma once

#include <linux/ioctl.h>
#include <linux/types.h>

/* Each turn skips the nop or not, by the next bit of a xorshift32 sequence seeded with `turns`. */
#ifdef __aarch64__
#define LOOP_BODY "1: lsr x1, x1, #1; tbz x1, #0, 2f; nop; 2: subs x0, x0, #1; b.ne 1b; ret"
#else
#define LOOP_BODY "1: shr %rsi; jnc 2f; nop; 2: dec %rdi; jnz 1b; ret"
#endif
#define DEFINE_LOOP(name)                                                                          \
    __asm__(".pushsection .text; .balign 16; .globl " #name "; .type " #name ", %function\n" #name \
            ": " LOOP_BODY "\n.size " #name ", . - " #name "; .popsection");                       \
    extern const char(name)[]

/* A long run is made of calls of at most this many turns, between which the thread may be
 * switched out. */
#define TURNS_A_CALL 1000

struct loop_run {
    __u64 address; /* 0 asks for the module's own loop, and is replaced by its address */
    __u64 turns;
};
#define MODEL_RUN _IOWR('t', 1, struct loop_run)
