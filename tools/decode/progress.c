#include "tools/decode/progress.h"

#include <stdio.h>
#include <time.h>

#include "common/base/memory.h"
#include "common/base/text.h"

enum {
    WIDTH = 24
};
static const double first_after_s = 0.5;
static const double every_s = 0.2;

static double started;
static double due;
static bool visible;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void progress_start(void)
{
    started = now();
    due = started + first_after_s;
}

void progress_show(uint64_t done_bytes, uint64_t all_bytes)
{
    const double time = now();

    if (time < due || !done_bytes || !all_bytes)
        return;
    const double share = HT_MIN((double)done_bytes / (double)all_bytes, 1);
    const double spent = time - started;
    fprintf(stderr, "\r[%-*.*s] %3.0f%%  %s/s  %.0f s left\033[K\r", WIDTH, (int)(share * WIDTH),
            "########################", 100 * share,
            ht_size((uint64_t)((double)done_bytes / spent)).text, spent / share - spent);
    due = time + every_s;
    visible = true;
}

void progress_clear(void)
{
    if (visible)
        fputs("\033[K", stderr);
    visible = false;
}
