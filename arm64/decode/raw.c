#include "arm64/decode/raw.h"

#include <strings.h>

#include "arm64/decode/alignment.h"
#include "arm64/decode/core.h"
#include "common/base/containers.h"
#include "common/base/text.h"

/* What the options say. */
struct description {
    struct ht_tracer tracer;
    uint64_t write_pointer; /* RWP, where the oldest byte of a buffer that has wrapped is */
    uint64_t base;          /* DBA, the address of an ETR's buffer */
};

bool ht_raw_protocol(const char *name, enum ht_arm_protocol *protocol)
{
    static const char *const names[HT_PROTOCOLS] = {"etm4", "ete", "etm3", "ptm", "stm"};

    for (*protocol = 0; *protocol < (unsigned)HT_PROTOCOLS; ++*protocol)
        if (!strcasecmp(name, names[*protocol]))
            return true;
    return false;
}

static bool set_register(struct description *dump, const char *setting, struct ht_error *err)
{
    const enum ht_arm_protocol protocol = dump->tracer.protocol;
    HT_AUTO_FREE char *copy = ht_copy_string(setting);
    char *text = copy;
    const char *name = ht_trim(strsep(&text, "="));
    const int which = ht_register_named(protocol, name);
    uint64_t value;

    if (!text || !ht_parse_number(ht_trim(text), &value))
        return ht_fail_usage(err, "--reg %s: expected NAME=NUMBER, in decimal or with 0x", setting);
    if (!strcasecmp(name, "RWP") || !strcasecmp(name, "DBA")) {
        *(strcasecmp(name, "RWP") ? &dump->base : &dump->write_pointer) = value;
        return true;
    }
    if (which >= 0) {
        dump->tracer.registers[which] = (uint32_t)value;
        return value <= UINT32_MAX || ht_fail_usage(err, "--reg %s: it has 32 bits", setting);
    }
    ht_fail_usage(err, "--reg %s: decoding %s uses only these registers:", setting,
                  ht_protocol_name(protocol));
    for (enum ht_arm_register known = 0; known < (unsigned)HT_ARM_REGISTERS; known++)
        if (ht_register_name(protocol, known))
            ht_fail_more(err, "  %s", ht_register_name(protocol, known));
    return ht_fail_more(err, "  RWP and DBA, of a sink that has wrapped");
}

static bool describe(const struct ht_capture *capture, struct description *dump,
                     struct ht_error *err)
{
    const struct ht_input *input = &capture->input;
    enum ht_arm_protocol protocol;

    ht_raw_protocol(input->raw, &protocol);
    *dump = (struct description){.tracer = ht_tracer_default(protocol)};
    dump->tracer.memory = capture->given_space;
    /* These packets describe themselves, so allowing for them does no harm where they are absent.
     */
    if (ht_tracer_is_etm4(&dump->tracer))
        dump->tracer.registers[HT_TRCCONFIGR] =
            HT_TRCCONFIGR_CCI | HT_TRCCONFIGR_TS | HT_TRCCONFIGR_RS;
    if (input->core && !ht_core_apply(input->core, &dump->tracer, err))
        return false;
    for (size_t i = 0; i < arrlenu(input->registers); i++)
        if (!set_register(dump, input->registers[i], err))
            return false;
    return !ht_tracer_unsupported(&dump->tracer) ||
           ht_fail(err, "%s is not decoded", ht_tracer_unsupported(&dump->tracer));
}

static bool unwrap(struct ht_arm_trace *trace, const struct description *dump,
                   struct ht_bytes *data, struct ht_error *err)
{
    const uint64_t oldest = dump->write_pointer - dump->base;

    if (!dump->write_pointer)
        return true;
    if (oldest >= data->size)
        return ht_fail_usage(err,
                             "--reg RWP lies outside the %s of the dump; for an ETR, give "
                             "the buffer's address with --reg DBA",
                             ht_size(data->size).text);
    trace->unwrapped = ht_resize(NULL, data->size, 1);
    memcpy(mempcpy(trace->unwrapped, data->data + oldest, data->size - oldest), data->data, oldest);
    data->data = trace->unwrapped;
    return true;
}

/* One tracer for the ID that the options give, or else for every ID that there can be. */
static void add_tracers(struct ht_arm_trace *trace, const struct ht_tracer *model, bool framed)
{
    const uint8_t only = ht_tracer_id(model);
    struct ht_routes *routes = memset(arraddnptr(trace->routes, 1), 0, sizeof(*routes));

    for (unsigned i = 0; i < (only || !framed ? 1 : HT_TRACE_ID_LAST); i++)
        arrput(trace->tracers, *model);
    for (size_t i = 0; i < arrlenu(trace->tracers); i++)
        routes->by_id[only ?: i + 1] = &trace->tracers[i];
}

bool ht_raw_read(struct ht_arm_trace *trace, struct ht_error *err)
{
    const struct ht_capture *capture = trace->capture;
    const enum ht_framing framing = capture->input.framing;
    struct ht_arm_chunk chunk = {.data = capture->raw};
    struct description dump;

    if (!describe(capture, &dump, err) || !unwrap(trace, &dump, &chunk.data, err))
        return false;
    add_tracers(trace, &dump.tracer, framing != HT_FRAMING_NONE);
    chunk.routes = trace->routes;
    chunk.tracer = trace->tracers;
    chunk.format = framing == HT_FRAMING_NONE   ? HT_FRAMES_NONE
                   : framing == HT_FRAMING_PORT ? ht_port_format(chunk.data)
                                                : HT_FRAMES_MEMORY;
    if (chunk.format == HT_FRAMES_MEMORY)
        ht_align_frames(&chunk);
    ht_arm_trace_add_buffer(trace, ht_printable(capture->input.path), chunk);
    ht_arm_trace_finish(trace, HT_TIMING_TICKS);
    trace->base.bytes = capture->raw.size;
    return true;
}
