#include "common/flow/selection.h"

#include "common/base/text.h"

/* A hundred percent, in the billionths that ht_parse_seconds gives. */
#define WHOLE UINT64_C(100000000000)

static bool parse_percent(char *text, uint64_t *share)
{
    const char *number = ht_trim(strsep(&text, "%"));

    return text && !*ht_trim(text) && ht_parse_seconds(number, share) && *share <= WHOLE;
}

/* FROM%-TO%, or SIZE%/NUMBER for one of several equal slices, or SIZE% for the first. */
static bool parse_shares(char *text, struct ht_time_range *range)
{
    const bool is_span = strchr(text, '-');
    uint64_t share;
    uint64_t slice = 1;

    if (!parse_percent(strsep(&text, is_span ? "-" : "/"), &share))
        return false;
    if (is_span) {
        range->first = share;
        return parse_percent(text, &range->last);
    }
    if (!share || (text && !ht_parse_number(ht_trim(text), &slice)) || !slice ||
        slice > WHOLE / share)
        return false;
    *range = (struct ht_time_range){(slice - 1) * share, slice * share};
    return true;
}

static bool parse_seconds(char *text, struct ht_time_range *range)
{
    const char *start = ht_trim(strsep(&text, ","));

    *range = (struct ht_time_range){0, UINT64_MAX};
    return text && (!*start || ht_parse_seconds(start, &range->first)) &&
           (!*ht_trim(text) || ht_parse_seconds(ht_trim(text), &range->last));
}

bool ht_selection_parse_time(struct ht_selection *selection, const char *text)
{
    HT_AUTO_FREE char *copy = ht_copy_string(text);

    selection->by_time = true;
    selection->in_shares = strchr(text, '%');
    return (selection->in_shares ? parse_shares : parse_seconds)(copy, &selection->time) &&
           selection->time.first <= selection->time.last;
}

static uint64_t time_at(struct ht_time_range span, uint64_t share)
{
    return span.first + (uint64_t)((unsigned __int128)(span.last - span.first) * share / WHOLE);
}

void ht_selection_place(struct ht_selection *selection, struct ht_time_range span)
{
    const struct ht_time_range shares = selection->time;

    /* Neighbouring slices share no instant, and together they hold everything. */
    selection->in_shares = false;
    selection->time.first = shares.first ? time_at(span, shares.first) + 1 : 0;
    selection->time.last = shares.last < WHOLE ? time_at(span, shares.last) : UINT64_MAX;
}
