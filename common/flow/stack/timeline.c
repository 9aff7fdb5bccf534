#include "common/flow/stack/timeline.h"

enum {
    UNITS = HT_UNIT_TIME + 1,
    BUCKETS = 64 * 59, /* of ht_duration_bucket_of */
};

struct open_call {
    uint64_t start[UNITS];
    uint32_t function;
    uint8_t flags;
};

struct outer_frame {
    uint32_t stretch;
    uint32_t function;
};

struct track {
    struct open_call *calls; /* a vector */
    size_t opened;           /* the player knows of the calls below this index */
    size_t first_shown; /* the index of the outermost call that the filter takes; or SIZE_MAX */
    uint32_t stretch;
    uint64_t stretch_start[UNITS];

    struct outer_frame *outer; /* a vector, in the order that they came to light */
    size_t next_outer;
};

struct named_function {
    char *name;
    bool wanted;
    uint16_t longest[2][UNITS]; /* by `inferred`: 1 + the bucket, or 0 */
};

struct ht_timeline {
    struct ht_stacks *stacks;
    const char *function;
    size_t depth;
    const struct ht_timeline_player *player;
    bool surveyed;

    struct track *tracks;             /* a vector, by thread */
    struct named_function *functions; /* a vector */
    struct ht_timeline_facts facts;
    uint64_t counts[UNITS][BUCKETS];
};

static struct named_function *named(struct ht_timeline *timeline, uint32_t function)
{
    while (arrlenu(timeline->functions) <= function) {
        char *name = ht_function_name(ht_stacks_functions(timeline->stacks),
                                      (uint32_t)arrlenu(timeline->functions));
        const bool wanted = !timeline->function || strcmp(name, timeline->function) == 0;
        arrput(timeline->functions, ((struct named_function){.name = name, .wanted = wanted}));
    }
    return &timeline->functions[function];
}

static enum ht_unit unit_of(const struct ht_timeline *timeline)
{
    return timeline->facts.clock ? HT_UNIT_TIME : HT_UNIT_INSTRUCTIONS;
}

static void enter(struct ht_timeline *timeline, struct track *track, uint32_t function,
                  uint8_t flags, const uint64_t *now)
{
    if (track->first_shown == SIZE_MAX && named(timeline, function)->wanted)
        track->first_shown = track->opened = arrlenu(track->calls);
    arrput(track->calls, ((struct open_call){{now[0], now[1]}, function, flags}));
}

static void start_stretch(struct ht_timeline *timeline, struct track *track, const uint64_t *now)
{
    const size_t first = track->next_outer;

    track->stretch++;
    memcpy(track->stretch_start, now, sizeof(track->stretch_start));
    if (!timeline->surveyed)
        return;
    while (track->next_outer < arrlenu(track->outer) &&
           track->outer[track->next_outer].stretch == track->stretch)
        track->next_outer++;
    for (size_t i = track->next_outer; i-- > first;)
        enter(timeline, track, track->outer[i].function, HT_FRAME_INFERRED, now);
}

static void count_call(struct ht_timeline *timeline, const struct open_call *call,
                       const uint64_t *now)
{
    uint16_t *longest = named(timeline, call->function)->longest[call->flags & HT_FRAME_INFERRED];

    timeline->facts.calls++;
    for (int unit = 0; unit < UNITS; unit++) {
        const uint16_t bucket = ht_duration_bucket_of(now[unit] - call->start[unit]);
        timeline->counts[unit][bucket]++;
        longest[unit] = HT_MAX(longest[unit], (uint16_t)(bucket + 1));
    }
}

static struct ht_call describe(const struct ht_timeline *timeline, const struct track *track,
                               size_t index)
{
    const struct open_call *call = &track->calls[index];

    return (struct ht_call){.thread = (uint32_t)(track - timeline->tracks),
                            .function = call->function,
                            .depth = (uint32_t)(index - track->first_shown),
                            .flags = call->flags,
                            .opened = index < track->opened,
                            .start = call->start[unit_of(timeline)]};
}

static void play_call(struct ht_timeline *timeline, struct track *track, size_t index,
                      const uint64_t *now)
{
    const struct ht_timeline_player *player = timeline->player;
    struct ht_call call = describe(timeline, track, index);

    call.end = now[unit_of(timeline)];
    call.instructions = now[HT_UNIT_INSTRUCTIONS] - track->calls[index].start[HT_UNIT_INSTRUCTIONS];
    if (call.end - call.start < player->least_duration)
        return;
    for (; track->opened < index; track->opened++) {
        const struct ht_call outer = describe(timeline, track, track->opened);
        player->open(player->context, &outer);
    }
    player->close(player->context, &call);
}

static void leave(struct ht_timeline *timeline, struct track *track, uint8_t flags,
                  const uint64_t *now)
{
    if (!arrlenu(track->calls))
        return;

    const size_t index = arrlenu(track->calls) - 1;
    track->calls[index].flags |= flags & HT_FRAME_UNFINISHED;
    if (index >= track->first_shown && index - track->first_shown < timeline->depth) {
        if (timeline->player)
            play_call(timeline, track, index, now);
        else
            count_call(timeline, &track->calls[index], now);
    }
    if (index == track->first_shown)
        track->first_shown = SIZE_MAX;
    track->opened = HT_MIN(track->opened, index);
    arrsetlen(track->calls, index);
}

static void take_change(struct ht_timeline *timeline, const struct ht_call_event *event)
{
    struct track *track = &timeline->tracks[event->thread];
    const uint64_t first_time = timeline->surveyed
                                    ? timeline->facts.threads[event->thread].first_time
                                    : ht_stacks_thread(timeline->stacks, event->thread)->first_time;
    const uint64_t now[UNITS] = {event->instructions, HT_MAX(event->time, first_time)};
    const struct ht_timeline_player *player = timeline->player;

    switch (event->change) {
    case HT_CALL_STRETCH:
        start_stretch(timeline, track, now);
        break;
    case HT_CALL_ENTER:
        enter(timeline, track, event->function, event->flags, now);
        break;
    case HT_CALL_LEAVE:
        /* A survey learns the first time only after the calls that start before it. */
        if (arrlenu(track->calls) && arrlast(track->calls).start[HT_UNIT_TIME] < first_time)
            arrlast(track->calls).start[HT_UNIT_TIME] = first_time;
        leave(timeline, track, event->flags, now);
        break;
    case HT_CALL_OUTER:
        if (timeline->surveyed)
            break;
        arrput(track->outer, ((struct outer_frame){track->stretch, event->function}));
        enter(timeline, track, event->function, event->flags, track->stretch_start);
        break;
    case HT_CALL_GAP:
        if (player)
            player->gap(player->context, event->thread, now[unit_of(timeline)], event->gap);
        else
            timeline->facts.gaps++;
        break;
    }
}

static void take_changes(void *context, const struct ht_call_event *events, size_t count)
{
    struct ht_timeline *timeline = context;

    for (size_t i = 0; i < count; i++) {
        /* An input that has changed since the survey may show threads that it did not. */
        if (timeline->surveyed && events[i].thread >= arrlenu(timeline->facts.threads))
            continue;
        while (arrlenu(timeline->tracks) <= events[i].thread)
            arrput(timeline->tracks, (struct track){.first_shown = SIZE_MAX});
        take_change(timeline, &events[i]);
    }
}

struct ht_timeline *ht_timeline_new(const struct ht_capture *capture, const char *function,
                                    uint32_t depth)
{
    struct ht_timeline *timeline = HT_NEW(struct ht_timeline);
    const struct ht_stacks_options options = {capture->history, .timed = true,
                                              .notices = capture->notices, .changes = take_changes,
                                              .context = timeline};

    timeline->stacks = ht_stacks_new(&options);
    timeline->function = function;
    timeline->depth = depth ? depth : SIZE_MAX;
    return timeline;
}

void ht_timeline_free(struct ht_timeline *timeline)
{
    for (size_t i = 0; i < arrlenu(timeline->tracks); i++) {
        arrfree(timeline->tracks[i].calls);
        arrfree(timeline->tracks[i].outer);
    }
    for (size_t i = 0; i < arrlenu(timeline->functions); i++)
        free(timeline->functions[i].name);
    arrfree(timeline->tracks);
    arrfree(timeline->functions);
    arrfree(timeline->facts.threads);
    ht_stacks_free(timeline->stacks);
    free(timeline);
}

void ht_timeline_start(struct ht_timeline *timeline, const struct ht_timeline_player *player)
{
    timeline->player = player;
    ht_stacks_rewind(timeline->stacks);
    for (size_t i = 0; i < arrlenu(timeline->tracks); i++) {
        timeline->tracks[i].stretch = 0;
        timeline->tracks[i].next_outer = 0;
    }
    if (!player) {
        timeline->facts.calls = timeline->facts.gaps = 0;
        memset(timeline->counts, 0, sizeof(timeline->counts));
    }
}

void ht_timeline_follow(struct ht_timeline *timeline, struct ht_flow *flow)
{
    ht_stacks_follow(timeline->stacks, flow);
}

void ht_timeline_finish(struct ht_timeline *timeline)
{
    struct ht_timeline_facts *facts = &timeline->facts;
    const struct ht_traced_thread *thread;

    ht_stacks_finish(timeline->stacks);
    if (timeline->surveyed)
        return;
    timeline->surveyed = true;
    facts->functions = (uint32_t)arrlenu(ht_stacks_functions(timeline->stacks)->list);
    facts->clock = ht_stacks_clock(timeline->stacks);
    facts->start = facts->clock ? UINT64_MAX : 0;
    for (uint32_t i = 0; (thread = ht_stacks_thread(timeline->stacks, i)); i++) {
        arrput(facts->threads, *thread);
        if (facts->clock && thread->quality)
            facts->start = HT_MIN(facts->start, thread->first_time);
        facts->end = HT_MAX(facts->end, facts->clock ? thread->time : thread->instructions);
    }
    for (size_t i = 0; i < arrlenu(facts->threads); i++)
        if (!facts->threads[i].quality)
            facts->threads[i].first_time = facts->start;
}

const struct ht_timeline_facts *ht_timeline_facts(const struct ht_timeline *timeline)
{
    return &timeline->facts;
}

const char *ht_timeline_name(struct ht_timeline *timeline, uint32_t function)
{
    return named(timeline, function)->name;
}

uint64_t ht_timeline_fit(struct ht_timeline *timeline, uint64_t budget, uint64_t call_cost,
                         uint64_t name_cost)
{
    const enum ht_unit unit = unit_of(timeline);
    uint64_t names[BUCKETS + 1] = {0}; /* by `longest` */
    uint64_t cost = 0;

    for (size_t i = 0; i < arrlenu(timeline->functions); i++)
        for (int inferred = 0; inferred < 2; inferred++)
            names[timeline->functions[i].longest[inferred][unit]] +=
                strlen(timeline->functions[i].name) + name_cost;
    for (uint64_t kept = BUCKETS; kept; kept--) {
        cost += timeline->counts[unit][kept - 1] * call_cost + names[kept];
        if (cost <= budget)
            continue;
        /* The least duration of the bucket numbered `kept`. */
        if (kept == BUCKETS)
            return UINT64_MAX;
        return kept < 128 ? kept : (64 + kept % 64) << (kept / 64 - 1);
    }
    return 0;
}
