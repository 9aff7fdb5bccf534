#pragma once

/* A function that is really called, under its own name, each time that the source says so. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

/* Such functions are global, so that tests can find them by name, and no header declares them. */
#ifndef __cplusplus
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#endif
