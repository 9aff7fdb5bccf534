#include "common/time/pairs.h"

#include "common/base/containers.h"

void ht_time_pairs_add(struct ht_time_pair **pairs, struct ht_time_pair pair)
{
    if (!arrlenu(*pairs) ||
        (pair.counter > arrlast(*pairs).counter && pair.nanoseconds > arrlast(*pairs).nanoseconds))
        arrput(*pairs, pair);
}

/* The value at x of the line through (x0, y0) and (x1, y1), rounded to nearest and saturated. */
static uint64_t on_line(uint64_t x0, uint64_t y0, uint64_t x1, uint64_t y1, uint64_t x)
{
    const uint64_t run = x1 - x0;
    const unsigned __int128 distance = x < x0 ? x0 - x : x - x0;
    const unsigned __int128 rise = (distance * (y1 - y0) + run / 2) / run;

    if (x < x0)
        return rise > y0 ? 0 : y0 - (uint64_t)rise;
    return rise > UINT64_MAX - y0 ? UINT64_MAX : y0 + (uint64_t)rise;
}

struct line {
    const struct ht_time_pair *from;
    const struct ht_time_pair *to;
};

/* The line for a point that has `before` pairs at or before it. */
static struct line line_for(const struct ht_time_pair *pairs, size_t count, size_t before)
{
    if (before == 0 || before == count)
        return (struct line){pairs, pairs + count - 1};
    return (struct line){pairs + before - 1, pairs + before};
}

static uint64_t time_on(struct line line, uint64_t counter)
{
    return on_line(line.from->counter, line.from->nanoseconds, line.to->counter,
                   line.to->nanoseconds, counter);
}

uint64_t ht_time_pairs_from_counter(const struct ht_time_pair *pairs, size_t count,
                                    uint64_t counter)
{
    const size_t before = HT_PARTITION_POINT(i, count, pairs[i].counter <= counter);

    return time_on(line_for(pairs, count, before), counter);
}

uint64_t ht_time_pairs_to_counter(const struct ht_time_pair *pairs, size_t count,
                                  uint64_t nanoseconds)
{
    const size_t before = HT_PARTITION_POINT(i, count, pairs[i].nanoseconds <= nanoseconds);
    const struct line line = line_for(pairs, count, before);

    return on_line(line.from->nanoseconds, line.from->counter, line.to->nanoseconds,
                   line.to->counter, nanoseconds);
}

uint64_t ht_time_pairs_error(const struct ht_time_pair *pairs, size_t count)
{
    uint64_t reading = 0;
    uint64_t bend = 0;

    for (size_t i = 0; i < count; i++)
        reading = HT_MAX(reading, pairs[i].error);
    for (size_t i = 1; i + 1 < count; i++) {
        const uint64_t seen = pairs[i].nanoseconds;
        const uint64_t expected =
            time_on((struct line){pairs + i - 1, pairs + i + 1}, pairs[i].counter);
        bend = HT_MAX(bend, seen > expected ? seen - expected : expected - seen);
    }
    return reading + bend;
}

uint64_t ht_time_pairs_error_at(const struct ht_time_pair *pairs, size_t count,
                                uint64_t nanoseconds)
{
    const uint64_t error = ht_time_pairs_error(pairs, count);
    const uint64_t first = pairs[0].nanoseconds;
    const uint64_t last = pairs[count - 1].nanoseconds;
    const uint64_t outside = nanoseconds < first  ? first - nanoseconds
                             : nanoseconds > last ? nanoseconds - last
                                                  : 0;

    /* At worst the two ends are wrong in opposite directions. */
    return on_line(0, error, last - first, 3 * error, outside);
}
