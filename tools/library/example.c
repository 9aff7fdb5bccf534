/* Counts the instructions of a recording, and shows where it ended.
 *
 *     cc example.c $(pkg-config --cflags --libs hwtrace) -o example
 *     ./example perf.data [SYMFS]
 */
#include <inttypes.h>
#include <stdio.h>

#include <hwtrace/hwtrace.h>

struct counts {
    uint64_t instructions;
    uint64_t samples;
    uint64_t gaps;
    struct ht_item last;
};

static int count(void *context, const struct ht_item *item)
{
    struct counts *counts = context;

    counts->instructions += item->instructions;
    counts->samples += item->kind == HT_ITEM_SAMPLE;
    counts->gaps += item->kind == HT_ITEM_GAP;
    if (item->kind == HT_ITEM_BLOCK || item->kind == HT_ITEM_SAMPLE)
        counts->last = *item;
    return 0;
}

static void warn(void *stream, const char *text)
{
    fprintf(stream, "warning: %s\n", text);
}

int main(int argc, char **argv)
{
    const struct ht_reader_options options = {
        .size = sizeof(options),
        .symfs = argc > 2 ? argv[2] : NULL,
        .warn = warn,
        .warn_context = stderr,
    };
    struct ht_reader *reader = ht_reader_open(argc > 1 ? argv[1] : "perf.data", &options);
    struct ht_location place = {.size = sizeof(place)};
    struct counts counts = {0};

    if (!reader || ht_reader_walk(reader, count, &counts) < 0) {
        fprintf(stderr, "%s\n", ht_last_error());
        ht_reader_close(reader);
        return 1;
    }
    printf("%" PRIu64 " instructions, %" PRIu64 " samples, %" PRIu64 " gaps%s\n",
           counts.instructions, counts.samples, counts.gaps,
           ht_reader_emulated(reader) ? " (emulated)" : "");
    if (counts.last.kind &&
        ht_reader_locate(reader, &counts.last, counts.last.address, &place) == 0)
        printf("it ended in %s, in %s\n", place.function ? place.function : "no known function",
               place.file);
    ht_reader_close(reader);
    return 0;
}
