#include "arm64/emulate/emulator.h"

#include <elf.h>

#include "arm64/emulate/etm.h"
#include "arm64/emulate/formatter.h"
#include "common/perfdata/put.h"

#define PMU HT_PMU_FOLDER "/cs_etm/"
#define DEVICES "/sys/bus/coresight/devices/"

enum {
    ETF_SIZE = 64 << 10,
    DEFAULT_CYCLE_THRESHOLD = 256,
    LEAST_CYCLE_THRESHOLD = 4, /* TRCIDR3.CCITMIN */
    LONGEST_BURST = 61,        /* bytes that the funnel takes from one CPU at a time */
};

/* The ID registers are those of the ZCU104's cores. */
static const struct ht_model_file model[] = {
    {PMU "type", "10"},
    {PMU "nr_addr_filters", "8"},
    {PMU "format/branch_broadcast", "config:8"},
    {PMU "format/cycacc", "config:12"},
    {PMU "format/contextid", "config:14"},
    {PMU "format/contextid1", "config:14"},
    {PMU "format/contextid2", "config:15"},
    {PMU "format/timestamp", "config:28"},
    {PMU "format/retstack", "config:29"},
    {PMU "format/sinkid", "config2:0-31"},
    {PMU "format/cc_threshold", "config3:0-11"},
    {PMU "sinks/tmc_etf0", "0x97979549"},
    {PMU "sinks/tmc_etr0", "0xa6509eae"},
    {PMU "cpu*/trcidr/trcidr0", "0x28000ea1"},
    {PMU "cpu*/trcidr/trcidr1", "0x4100f404"},
    {PMU "cpu*/trcidr/trcidr2", "0x488"},
    {PMU "cpu*/trcidr/trcidr8", "0x0"},
    {PMU "cpu*/mgmt/trcauthstatus", "0xcc"},
    {PMU "cpu*/ts_source", "1"},
    {DEVICES "tmc_etf0/mgmt/devid", "0x380"},
    {DEVICES "tmc_etf0/mgmt/rsz", "0x4000"}, /* ETF_SIZE, in words */
    {DEVICES "tmc_etr0/mgmt/devid", "0x1b40"},
    {DEVICES "tmc_etr0/buffer_size", "0x100000"},
    {"/sys/devices/system/cpu/cpu*/regs/identification/midr_el1", "0x00000000410fd034"},
    {NULL, NULL},
};

struct coresight {
    int cpus;
    struct ht_etm etms[HT_EMULATED_CPU_LIMIT];
    struct ht_formatter formatter;
    size_t sink_size;
    unsigned users;
};

static void *create(const struct ht_event *event, int cpus, HT_UNUSED struct ht_error *err)
{
    struct coresight *coresight = HT_NEW(struct coresight);
    const uint32_t asked = (uint32_t)ht_event_term(event, "cc_threshold");
    const uint32_t threshold =
        asked ? HT_MAX(asked, LEAST_CYCLE_THRESHOLD) : DEFAULT_CYCLE_THRESHOLD;

    for (int cpu = 0; cpu < cpus; cpu++)
        coresight->etms[cpu].options = (struct ht_etm_options){
            .branch_broadcast = ht_event_term(event, "branch_broadcast"),
            .context_id = ht_event_term(event, "contextid1"),
            .return_stack = ht_event_term(event, "retstack"),
            .timestamps = ht_event_term(event, "timestamp"),
            .cycle_threshold = ht_event_term(event, "cycacc") ? threshold : 0,
        };
    coresight->cpus = cpus;
    coresight->sink_size = ht_event_term(event, "sinkid") == 0x97979549 ? ETF_SIZE : SIZE_MAX;
    return coresight;
}

static void destroy(void *hardware)
{
    struct coresight *coresight = hardware;

    for (int cpu = 0; cpu < coresight->cpus; cpu++)
        arrfree(coresight->etms[cpu].bytes);
    arrfree(coresight->formatter.frames);
    free(coresight);
}

static struct ht_etm *etm_of(void *hardware, int cpu)
{
    return &((struct coresight *)hardware)->etms[cpu];
}

static void start(void *hardware, int cpu, HT_UNUSED uint64_t now, int32_t tid)
{
    struct coresight *coresight = hardware;

    if (!coresight->users++)
        ht_put_reset(coresight->formatter.frames);
    ht_etm_start(etm_of(hardware, cpu), (uint32_t)tid);
}

static void enter(void *hardware, int cpu, uint64_t now, uint64_t address)
{
    ht_etm_enter(etm_of(hardware, cpu), now, address);
}

static void branch(void *hardware, int cpu, uint64_t now, const struct ht_transfer *transfer)
{
    ht_etm_branch(etm_of(hardware, cpu), now, transfer);
}

static void branch_out(void *hardware, int cpu, uint64_t now, const struct ht_transfer *transfer)
{
    ht_etm_branch_out(etm_of(hardware, cpu), now, transfer);
}

static void leave(void *hardware, int cpu, uint64_t now, enum ht_departure why, uint64_t address)
{
    ht_etm_leave(etm_of(hardware, cpu), now, why, address);
}

static size_t before_funnel(const struct coresight *coresight)
{
    size_t size = 0;

    for (int cpu = 0; cpu < coresight->cpus; cpu++)
        size += arrlenu(coresight->etms[cpu].bytes);
    return size;
}

static size_t held(const void *hardware)
{
    const struct coresight *coresight = hardware;

    return coresight->users ? before_funnel(coresight) + arrlenu(coresight->formatter.frames) : 0;
}

/* Takes the CPUs' bytes in turns, in bursts of every length, under their legacy trace IDs. */
static void funnel(struct coresight *coresight)
{
    for (size_t at = 0, left = before_funnel(coresight), burst = 1; left > 0; at += burst) {
        burst = (burst + 23) % LONGEST_BURST + 1;
        for (int cpu = 0; cpu < coresight->cpus; cpu++) {
            const struct ht_bytes part =
                ht_bytes_slice(ht_bytes_of(coresight->etms[cpu].bytes), at, burst);

            ht_formatter_put(&coresight->formatter, (uint8_t)(0x10 + 2 * cpu), part);
            left -= part.size;
        }
    }
    for (int cpu = 0; cpu < coresight->cpus; cpu++)
        ht_etm_forget(&coresight->etms[cpu]);
}

/* As in Linux, the sink is drained by its last user, and a wrap is marked with a barrier. */
static struct ht_drained stop(void *hardware, HT_UNUSED int cpu)
{
    struct coresight *coresight = hardware;

    /* Now, so that what the thread does on its next CPU comes later in the sink. */
    funnel(coresight);
    if (--coresight->users)
        return (struct ht_drained){0};
    ht_formatter_flush(&coresight->formatter);

    const size_t size = arrlenu(coresight->formatter.frames);
    if (size <= coresight->sink_size)
        return (struct ht_drained){ht_bytes_of(coresight->formatter.frames), false};

    uint8_t *tail = coresight->formatter.frames + size - coresight->sink_size;
    const uint32_t fsync = htole32(HT_FSYNC);
    for (size_t at = 0; at < HT_FRAME_SIZE; at += sizeof(fsync))
        memcpy(tail + at, &fsync, sizeof(fsync));
    return (struct ht_drained){{tail, coresight->sink_size}, true};
}

static uint64_t counter(uint64_t cycles)
{
    return cycles / HT_ETM_CYCLES_PER_COUNT;
}

/* The cores run at 1.2 GHz, and the counter at 100 MHz. */
const struct ht_emulator ht_etm_emulator = {
    .qemu = "qemu-aarch64",
    .cpu = "cortex-a53",
    .machine = EM_AARCH64,
    .sysroot = "/usr/aarch64-linux-gnu",
    .folder = "arm64/emulate",
    .plugin = "qemu-plugin-arm64.so",
    .vdso = "vdso-arm64.so",
    .model = model,
    .counter = counter,
    .conversion = {.mult = 10 << 24, .shift = 24},
    .cycles_per_microsecond = 1200,
    .create = create,
    .destroy = destroy,
    .start = start,
    .enter = enter,
    .branch = branch,
    .leave = leave,
    .branch_out = branch_out,
    .stop = stop,
    .held = held,
    .alignment = HT_FRAME_SIZE,
};
