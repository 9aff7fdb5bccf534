/* The libFuzzer entry point for every parser of ours. $FUZZ_TARGET picks one; test_fuzz.py lays out
 * the current folder for it. */
#include <fcntl.h>
#include <inttypes.h>

#include "common/base/file.h"
#include "common/flow/run.h"
#include "common/symbols/jit.h"
#include "tests/fuzz/events.h"
#include "tools/architectures/architectures.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Instructions, events and functions that came out, to show that the seeds get past the door. */
static uint64_t results;

__attribute__((destructor)) static void print_results(void)
{
    printf("%" PRIu64 " results\n", results);
}

static void write_file(const char *path, struct ht_bytes bytes)
{
    HT_AUTO_FD const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    struct ht_error err;

    if (!ht_file_write(fd, path, bytes, &err))
        abort();
}

/* Checks what every view relies on. */
static bool take_flow(void *context, struct ht_flow *flow, HT_UNUSED struct ht_error *err)
{
    uint64_t *instructions = context;

    for (struct ht_run run; ht_flow_next(flow, &run);) {
        if (flow->time < run.time || flow->next_step > flow->end_step)
            abort();
        for (size_t i = 0; i < run.count; i++) {
            const struct ht_block *block = ht_block_of(flow->blocks, run.steps[i]);
            if (!block->instructions)
                abort();
            *instructions += block->instructions;
        }
    }
    return true;
}

static bool take_sample(HT_UNUSED void *context, const struct ht_sample *sample,
                        HT_UNUSED struct ht_error *err)
{
    if (!sample->event)
        abort();
    return true;
}

static bool pass_over(HT_UNUSED void *engine, HT_UNUSED const struct ht_segment *segment)
{
    return true;
}

/* The reference engines are not ours to mend, so they run only where $FUZZ_REFERENCE is set. */
static const struct ht_decode_arch *const *architectures(void)
{
    static struct ht_decode_arch ours[2];
    static const struct ht_decode_arch *const list[] = {&ours[0], &ours[1], NULL};

    for (size_t i = 0; i < HT_LENGTH(ours); i++) {
        ours[i] = *known_architectures[i];
        ours[i].engines[HT_ENGINE_REFERENCE].decode = pass_over;
    }
    return getenv("FUZZ_REFERENCE") ? known_architectures : list;
}

static void decode(struct ht_input input)
{
    HT_AUTO(ht_notices_free) struct ht_notices *notices = ht_notices_new(NULL, NULL);
    HT_AUTO_ARRAY const char **images = NULL;
    HT_AUTO_TOTALS struct ht_totals totals = {0};
    uint64_t instructions = 0;
    uint64_t packets = 0;
    struct ht_error err;

    if (input.raw)
        arrput(images, "program");
    input.images = images;
    input.search = (struct ht_code_search){.symfs = "root", .abis = known_abis};
    HT_AUTO(ht_capture_close)
    struct ht_capture *capture = ht_capture_open(&input, architectures(), notices, &err);
    if (!capture)
        return;
    if (ht_run(capture, &(struct ht_run_options){.jobs = 1},
               &(struct ht_consumer){&instructions, take_flow, .sample = take_sample}, &totals,
               &err) &&
        instructions != totals.instructions)
        abort();

    results += instructions;

    FILE *nowhere = fopen("/dev/null", "w");
    if (capture->trace)
        capture->arch->print_packets(capture->trace, nowhere, &packets, &err);
    fclose(nowhere);
}

static void parse_jit(struct ht_bytes bytes)
{
    HT_AUTO(ht_notices_free) struct ht_notices *notices = ht_notices_new(NULL, NULL);
    const struct ht_code_search search = {0};
    struct ht_images *images = ht_images_new(&search, notices);
    struct ht_jitdump dump = {0};
    struct ht_source_line line;
    struct ht_error err;

    ht_jitdump_read(images, "jit.dump", bytes, &dump, &err);
    for (size_t i = 0; i < arrlenu(dump.loads); i++) {
        ht_image_symbol(dump.loads[i].image, 0);
        ht_image_line(dump.loads[i].image, 1, &line);
    }
    ht_image_symbol(ht_perf_map_read(images, "perf.map", bytes), 0x1000);
    results += arrlenu(dump.loads);
    arrfree(dump.loads);
    ht_images_free(images);
}

/* The input is the folder's .ini files, with a form feed after each. */
static void decode_snapshot(struct ht_bytes bytes)
{
    static const char *const files[] = {"snapshot.ini", "trace.ini", "cpu.ini", "etm.ini"};

    for (size_t i = 0; i < HT_LENGTH(files); i++) {
        const uint8_t *end = bytes.size ? memchr(bytes.data, '\f', bytes.size) : NULL;
        const size_t size = end ? (size_t)(end - bytes.data) : bytes.size;
        write_file(files[i], ht_bytes_slice(bytes, 0, size));
        bytes = ht_bytes_slice(bytes, size + 1, UINT64_MAX);
    }
    decode((struct ht_input){.path = "."});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct {
        const char *target;
        struct ht_input input;
    } files[] = {
        {"perfdata", {.path = "input"}},
        {"frames", {.path = "input", .raw = "etm4", .core = "cortex-a53"}},
        {"etm4",
         {.path = "input", .raw = "etm4", .core = "cortex-a53", .framing = HT_FRAMING_NONE}},
        {"ete", {.path = "input", .raw = "ete", .framing = HT_FRAMING_NONE}},
        {"pt", {.path = "input", .raw = "pt"}},
    };
    const char *target = getenv("FUZZ_TARGET") ?: "";
    const struct ht_bytes bytes = {data, size};

    for (size_t i = 0; i < HT_LENGTH(files); i++) {
        if (strcmp(target, files[i].target) == 0) {
            write_file("input", bytes);
            decode(files[i].input);
            return 0;
        }
    }
    if (strcmp(target, "events") == 0)
        results += fuzz_events(bytes);
    else if (strcmp(target, "jitdump") == 0)
        parse_jit(bytes);
    else if (strcmp(target, "snapshot") == 0)
        decode_snapshot(bytes);
    else
        abort();
    return 0;
}
