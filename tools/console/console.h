/* How all three programs speak to their user. */
#pragma once

#include <argp.h>

#include "common/base/notices.h"

/* A child parser that takes -h for --help, as perf does. */
extern const struct argp console_argp;

/* Notices that appear as "PROGRAM: warning: TEXT". */
struct ht_notices *console_notices(void);
/* Prints "PROGRAM: TEXT", with control characters made visible. */
void console_say(const char *format, ...) HT_PRINTF(1, 2);
/* Prints the error, and returns the exit status for it. */
int console_fail(const struct ht_error *err);
