#include "x86_64/emulate/emulator.h"

#include <elf.h>

#include "common/perfdata/put.h"
#include "x86_64/emulate/pt_unit.h"

#define PMU HT_PMU_FOLDER "/intel_pt/"

static const struct ht_model_file model[] = {
    {PMU "type", "8"},
    {PMU "format/pt", "config:0"},
    {PMU "format/cyc", "config:1"},
    {PMU "format/pwr_evt", "config:4"},
    {PMU "format/fup_on_ptw", "config:5"},
    {PMU "format/mtc", "config:9"},
    {PMU "format/tsc", "config:10"},
    {PMU "format/noretcomp", "config:11"},
    {PMU "format/ptw", "config:12"},
    {PMU "format/branch", "config:13"},
    {PMU "format/mtc_period", "config:14-17"},
    {PMU "format/cyc_thresh", "config:19-22"},
    {PMU "format/psb_period", "config:24-27"},
    {PMU "caps/psb_cyc", "1"},
    {PMU "caps/mtc", "1"},
    {PMU "caps/ptwrite", "0"},
    {PMU "caps/power_event_trace", "0"},
    {PMU "caps/topa_output", "1"},
    {PMU "caps/topa_multiple_entries", "1"},
    {PMU "caps/ip_filtering", "1"},
    {PMU "caps/num_address_ranges", "2"},
    {PMU "caps/mtc_periods", "249"},
    {PMU "caps/cycle_thresholds", "3fff"},
    {PMU "caps/psb_periods", "3f"},
    {PMU "max_nonturbo_ratio", "24"}, /* HT_PT_UNIT_TSC_RATIO */
    {PMU "tsc_art_ratio", "200:2"},   /* HT_PT_UNIT_TSC_PER_CTC */
    {"/proc/cpuinfo",
     "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nstepping\t: 4"},
    {NULL, NULL},
};

struct units {
    int cpus;
    struct ht_pt_unit units[HT_EMULATED_CPU_LIMIT];
    bool running[HT_EMULATED_CPU_LIMIT];
};

static void *create(const struct ht_event *event, int cpus, struct ht_error *err)
{
    if (ht_event_term(event, "pt") && !ht_event_term(event, "branch"))
        return ht_fail_usage(err, "--emulate cannot honour branch=0"), NULL;

    struct units *units = HT_NEW(struct units);
    units->cpus = cpus;
    for (int cpu = 0; cpu < units->cpus; cpu++)
        units->units[cpu].options = (struct ht_pt_unit_options){
            .tsc = ht_event_term(event, "tsc"),
            .mtc = ht_event_term(event, "mtc"),
            .cyc = ht_event_term(event, "cyc"),
            .no_return_compression = ht_event_term(event, "noretcomp"),
            .mtc_period = (unsigned)ht_event_term(event, "mtc_period"),
            .cyc_threshold = (unsigned)ht_event_term(event, "cyc_thresh"),
            .psb_period = (unsigned)ht_event_term(event, "psb_period"),
        };
    return units;
}

static struct ht_pt_unit *unit_of(void *hardware, int cpu)
{
    return &((struct units *)hardware)->units[cpu];
}

static void destroy(void *hardware)
{
    struct units *units = hardware;

    for (int cpu = 0; cpu < units->cpus; cpu++)
        arrfree(units->units[cpu].bytes);
    free(units);
}

static void start(void *hardware, int cpu, uint64_t now, HT_UNUSED int32_t tid)
{
    ((struct units *)hardware)->running[cpu] = true;
    ht_put_reset(unit_of(hardware, cpu)->bytes);
    ht_pt_unit_start(unit_of(hardware, cpu), now);
}

static void enter(void *hardware, int cpu, uint64_t now, uint64_t address)
{
    ht_pt_unit_enter(unit_of(hardware, cpu), now, address);
}

static void branch(void *hardware, int cpu, uint64_t now, const struct ht_transfer *transfer)
{
    ht_pt_unit_branch(unit_of(hardware, cpu), now, transfer);
}

static void branch_out(void *hardware, int cpu, uint64_t now, const struct ht_transfer *transfer)
{
    ht_pt_unit_branch_out(unit_of(hardware, cpu), now, transfer);
}

static void leave(void *hardware, int cpu, uint64_t now, enum ht_departure why, uint64_t address)
{
    ht_pt_unit_leave(unit_of(hardware, cpu), now, why, address);
}

/* Real units pad what they flush too. */
static struct ht_drained stop(void *hardware, int cpu)
{
    struct ht_pt_unit *unit = unit_of(hardware, cpu);

    ((struct units *)hardware)->running[cpu] = false;
    ht_put_zeros(&unit->bytes, ht_align8(arrlenu(unit->bytes)) - arrlenu(unit->bytes));
    return (struct ht_drained){ht_bytes_of(unit->bytes), false};
}

static size_t held(const void *hardware)
{
    const struct units *units = hardware;
    size_t size = 0;

    for (int cpu = 0; cpu < units->cpus; cpu++)
        size += units->running[cpu] ? arrlenu(units->units[cpu].bytes) : 0;
    return size;
}

const struct ht_emulator ht_pt_emulator = {
    .qemu = "qemu-x86_64",
    .cpu = "max",
    .machine = EM_X86_64,
    .sysroot = "/usr/x86_64-linux-gnu",
    .folder = "x86_64/emulate",
    .plugin = "qemu-plugin-x86_64.so",
    .model = model,
    .counter = ht_pt_unit_tsc,
    .conversion = {.mult = (UINT64_C(10) << 31) / HT_PT_UNIT_TSC_RATIO, .shift = 31},
    .cycles_per_microsecond = 100 * HT_PT_UNIT_CORE_RATIO,
    .create = create,
    .destroy = destroy,
    .start = start,
    .enter = enter,
    .branch = branch,
    .leave = leave,
    .branch_out = branch_out,
    .stop = stop,
    .held = held,
    .alignment = 8,
};
