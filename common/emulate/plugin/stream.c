#include "common/emulate/plugin/stream.h"

#include <string.h>
#include <unistd.h>

enum {
    STRIDE = HT_LANE_WORDS / 8,
    PATIENCE_MS = 50, /* between looks at whether the recorder lives */
};

struct ht_channel *ht_plugin_channel;
_Thread_local struct ht_stream ht_stream __attribute__((tls_model("initial-exec")));

static struct ht_lane nowhere;

static void go_nowhere(void)
{
    static uint32_t unread[HT_LANE_WORDS];

    ht_stream.lane = &nowhere;
    ht_stream.words = unread;
}

/* False if the recorder has gone. */
static bool wait_for_room(void)
{
    struct ht_channel *channel = ht_plugin_channel;

    channel->waiting++;
    sem_post(&channel->work);
    return ht_channel_wait(&channel->room, PATIENCE_MS) || ht_channel_is_held(&channel->recorder);
}

static void add_note(const struct ht_lane *lane)
{
    struct ht_channel *channel = ht_plugin_channel;

    if (ht_stream.lane == &nowhere)
        return;
    ht_channel_lock(&channel->lock);
    while (channel->notes_added - channel->notes_read == HT_CHANNEL_NOTES) {
        pthread_mutex_unlock(&channel->lock);
        if (!wait_for_room()) {
            go_nowhere();
            return;
        }
        ht_channel_lock(&channel->lock);
    }
    channel->notes[channel->notes_added % HT_CHANNEL_NOTES] =
        (struct ht_note){.head = lane->head, .lane = (uint32_t)(lane - channel->lanes)};
    channel->notes_added++;
    pthread_mutex_unlock(&channel->lock);
}

static void reserve_stride(void)
{
    while (ht_stream.lane != &nowhere &&
           ht_stream.head + STRIDE - ht_stream.lane->tail > HT_LANE_WORDS)
        if (!wait_for_room())
            go_nowhere();
    ht_stream.limit = ht_stream.head + STRIDE;
}

static void take_lane(void)
{
    struct ht_channel *channel = ht_plugin_channel;
    unsigned index = 0;

    ht_channel_lock(&channel->lock);
    while (index < HT_CHANNEL_LANES && channel->lanes[index].used)
        index++;
    if (index < HT_CHANNEL_LANES) {
        struct ht_lane *lane = &channel->lanes[index];

        if (index == channel->lane_count) {
            ht_lane_init(lane);
            channel->lane_count++;
        }
        ht_channel_lock(&lane->life);
        lane->pid = getpid();
        lane->tid = gettid();
        lane->used = true;
        ht_stream = (struct ht_stream){lane, channel->words[index], lane->head, lane->head};
    } else {
        channel->too_many = true;
        go_nowhere();
    }
    pthread_mutex_unlock(&channel->lock);
}

static void put_words(const void *data, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(&ht_stream.words[ht_stream.head++ % HT_LANE_WORDS], (const uint32_t *)data + i,
               sizeof(uint32_t));
}

static void put_report(struct ht_report report, const char *text)
{
    char padded[PATH_MAX];

    if (text) {
        const size_t length = strnlen(text, sizeof(padded) - 1);

        report.text_words = (uint32_t)(length / sizeof(uint32_t) + 1);
        memset(mempcpy(padded, text, length), 0, report.text_words * sizeof(uint32_t) - length);
    }
    if (ht_stream.limit - ht_stream.head < HT_REPORT_WORDS + report.text_words) {
        add_note(ht_stream.lane);
        reserve_stride();
    }
    put_words(&report, HT_REPORT_WORDS);
    put_words(padded, report.text_words);
    ht_stream.lane->head = ht_stream.head;
    add_note(ht_stream.lane);
}

void ht_stream_open(struct ht_report first)
{
    take_lane();
    reserve_stride();
    put_report(first, NULL);
}

static void open_for_new_thread(void)
{
    if (!ht_stream.lane)
        ht_stream_open((struct ht_report){.kind = HT_REPORT_THREAD});
}

void ht_stream_make_room(void)
{
    open_for_new_thread();
    add_note(ht_stream.lane);
    sem_post(&ht_plugin_channel->work);
    reserve_stride();
}

void ht_stream_report(struct ht_report report, const char *text)
{
    open_for_new_thread();
    put_report(report, text);
}

void ht_stream_note_siblings(void)
{
    for (unsigned i = 0; i < ht_plugin_channel->lane_count; i++) {
        const struct ht_lane *lane = &ht_plugin_channel->lanes[i];

        if (lane->used && lane != ht_stream.lane && lane->pid == ht_stream.lane->pid)
            add_note(lane);
    }
}
