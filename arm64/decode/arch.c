#include "arm64/decode/arch.h"

#include <elf.h>

#include "arm64/decode/cs_etm.h"
#include "arm64/decode/cutter.h"
#include "arm64/decode/disassemble.h"
#include "arm64/decode/instruction.h"
#include "arm64/decode/listing.h"
#include "arm64/decode/raw.h"
#include "arm64/decode/reference.h"
#include "arm64/decode/snapshot.h"
#include "arm64/decode/tuned.h"

static bool claims(const struct ht_input *input, const struct ht_recording_facts *facts)
{
    enum ht_arm_protocol protocol;

    if (facts)
        return facts->auxtrace_type == HT_AUXTRACE_CS_ETM;
    return input->raw ? ht_raw_protocol(input->raw, &protocol) : ht_is_snapshot(input->path);
}

static struct ht_trace *open_trace(struct ht_capture *capture, struct ht_error *err)
{
    HT_AUTO(ht_arm_trace_free) struct ht_arm_trace *trace = ht_arm_trace_new(capture);
    const bool read = capture->recording   ? ht_cs_etm_read(trace, err)
                      : capture->input.raw ? ht_raw_read(trace, err)
                                           : ht_snapshot_read(trace, err);

    return read ? &HT_STEAL(trace)->base : NULL;
}

static void close_trace(struct ht_trace *trace)
{
    ht_arm_trace_free((struct ht_arm_trace *)trace);
}

static void explain(const struct ht_trace *trace, struct ht_error *err)
{
    ht_arm_trace_explain((const struct ht_arm_trace *)trace, err);
}

static void *cutter_create(struct ht_trace *trace, size_t source, struct ht_time_range wanted)
{
    return ht_cutter_new((struct ht_arm_trace *)trace, source, wanted);
}

static struct ht_segment *cut(void *cutter)
{
    return (struct ht_segment *)ht_cutter_next(cutter);
}

static void cutter_destroy(void *cutter)
{
    ht_cutter_free(cutter);
}

static void segment_free(struct ht_segment *segment)
{
    ht_arm_segment_free((struct ht_arm_segment *)segment);
}

const struct ht_decode_arch ht_arm64_decode = {
    .name = "arm64",
    .default_itrace = "be",
    .elf_machine = EM_AARCH64,
    .narrow_elf_machine = EM_ARM,
    .claims = claims,
    .open = open_trace,
    .close = close_trace,
    .explain = explain,
    .cutter_create = cutter_create,
    .cut = cut,
    .cutter_destroy = cutter_destroy,
    .segment_free = segment_free,
    .engines =
        {
            [HT_ENGINE_TUNED] = {ht_arm_tuned_create, ht_arm_tuned_decode, ht_arm_tuned_destroy},
            [HT_ENGINE_REFERENCE] = {ht_arm_reference_create, ht_arm_reference_decode,
                                     ht_arm_reference_destroy},
        },
    .print_packets = ht_arm_print_packets,
    .instruction = ht_arm_instruction,
    .disassemble = ht_arm_disassemble,
};
