#include "arm64/record/board/examine.h"

#include <inttypes.h>

#include "arm64/record/board/drawing.h"
#include "arm64/record/board/drivers.h"
#include "common/base/text.h"
#include "common/doctor/access.h"

enum {
    /* Bits 3:2 of TRCAUTHSTATUS: non-secure non-invasive debug, which trace is. */
    NSNID_DISABLED = 2,
    TMC_CTL_TRACE_CAPTURE_ENABLED = 1,
    PM_SAVE_NEVER = 1,
    PM_SAVE_ALWAYS = 2,
};

#define EACH_COMPONENT(component, patient)                                                      \
    for (const struct ht_component *(component) = (patient)->topology.components;               \
         (component) &&                                                                         \
         (component) < (patient)->topology.components + arrlen((patient)->topology.components); \
         (component)++)

static int64_t attribute(const struct ht_patient *patient, const struct ht_component *component,
                         const char *name, int64_t otherwise)
{
    return ht_evidence_number(patient->evidence, otherwise, HT_CORESIGHT_DEVICES "/%s/%s",
                              component->name, name);
}

static void add_cpu(char **list, int cpu)
{
    HT_AUTO_FREE char *name = ht_format("CPU %d", cpu);
    ht_list_add(list, name);
}

static bool has_tracer(const struct ht_patient *patient, int cpu)
{
    return ht_topology_tracer(&patient->topology, cpu) ||
           ht_evidence_list(patient->evidence, HT_CS_ETM_PMU "/cpu%d", cpu);
}

/* What is unknown counts in the CPU's favour. */
static bool has_path(const struct ht_patient *patient, int cpu)
{
    const struct ht_component *tracer = ht_topology_tracer(&patient->topology, cpu);
    if (tracer && (tracer->reaches_sink || patient->topology.has_connections))
        return tracer->reaches_sink;
    const char *const *sinks = ht_evidence_list(patient->evidence, HT_CS_ETM_PMU "/sinks");
    HT_EACH_NAME (sink, sinks) {
        if (!ht_starts_with(sink, "tpiu"))
            return true;
    }
    return !sinks;
}

/* A copy that does not list the CPUs still shows those that have tracers. */
static int *find_cpus(const struct ht_patient *patient)
{
    int *cpus = ht_online_cpus_in(patient->evidence);
    if (cpus)
        return cpus;
    HT_EACH_NAME (name, ht_evidence_list(patient->evidence, HT_CS_ETM_PMU)) {
        uint64_t cpu;
        if (ht_starts_with(name, "cpu") && ht_parse_number(name + 3, &cpu) && cpu <= INT32_MAX)
            arrput(cpus, (int)cpu);
    }
    return cpus;
}

static bool can_trace_some_cpu(const struct ht_patient *patient)
{
    for (size_t i = 0; i < arrlenu(patient->cpus); i++) {
        if (has_tracer(patient, patient->cpus[i]) && has_path(patient, patient->cpus[i]))
            return true;
    }
    return false;
}

static void examine_cpus(const struct ht_patient *patient, struct ht_explained explained)
{
    HT_AUTO_FREE char *untraced = NULL;
    HT_AUTO_FREE char *cut_off = NULL;
    for (size_t i = 0; i < arrlenu(patient->cpus); i++) {
        const int cpu = patient->cpus[i];
        if (!has_tracer(patient, cpu))
            add_cpu(&untraced, cpu);
        else if (!has_path(patient, cpu))
            add_cpu(&cut_off, cpu);
    }
    if (!ht_evidence_list(patient->evidence, HT_CS_ETM_PMU) &&
        !ht_evidence_is_whole(patient->evidence) && !explained.tracers) {
        ht_unknown(patient->diagnosis, "the cs_etm PMU");
        return;
    }
    if ((untraced || !patient->cpus) && !explained.tracers)
        ht_finding(patient->diagnosis, patient->of_missing_part, "cpu_without_tracer",
                   "There is no tracer for %s, and the kernel silently skips whatever runs there.\n"
                   "Describe an ETM for each CPU in the device tree, with its `cpu` property, and "
                   "load coresight_etm4x. Until then, keep the program on other CPUs with taskset.",
                   untraced ? untraced : "any CPU");
    if (cut_off && !explained.paths)
        ht_finding(patient->diagnosis, patient->of_missing_part, "cpu_without_path",
                   "No path leads from the tracer of %s to a sink in memory.\n"
                   "See in the drawing where the path ends. There, out-ports must name the next "
                   "component's in-ports in the device tree, and that must name it back.",
                   cut_off);
    if (!patient->topology.has_connections && patient->cpus && !untraced)
        ht_unknown(patient->diagnosis, "the connections between components");
}

static void examine_port(const struct ht_patient *patient, const struct ht_component *from,
                         const struct ht_connection *way, const struct ht_known_link *known)
{
    if (known->from != from->address || known->to != way->to->address || way->port < 0 ||
        known->port == (uint64_t)way->port)
        return;
    ht_finding(patient->diagnosis, known->disputed ? HT_HINT : HT_FAULT, "funnel_port",
               "The device tree puts %s on port %d of %s, where %s port %" PRIu64 ". A funnel "
               "passes only the port that it is told of.\n"
               "%s reg of that port of the funnel at %#" PRIx64 " to %" PRIu64 ".",
               from->name, way->port, way->to->name,
               known->disputed ? "published sources disagree, and the likeliest is"
                               : "this chip has it on",
               known->port,
               known->disputed ? "If --self-test gets no bytes beyond that funnel, set" : "Set",
               known->to, known->port);
}

static void examine_ports(const struct ht_patient *patient)
{
    EACH_COMPONENT (from, patient) {
        for (size_t i = 0; i < arrlenu(from->outputs); i++) {
            for (size_t j = 0; j < arrlenu(patient->board.links); j++)
                examine_port(patient, from, &from->outputs[i], &patient->board.links[j]);
        }
    }
}

static bool is_capturing(const struct ht_patient *patient, const struct ht_component *sink)
{
    return sink->can_record &&
           attribute(patient, sink, "mgmt/ctl", 0) & TMC_CTL_TRACE_CAPTURE_ENABLED;
}

/* An ETF also runs while it passes trace on to a sink behind it. */
static bool is_busy(const struct ht_patient *patient, const struct ht_component *sink)
{
    if (!is_capturing(patient, sink))
        return false;
    EACH_COMPONENT (other, patient) {
        if (other != sink && is_capturing(patient, other) &&
            ht_topology_leads(&patient->topology, sink, other))
            return false;
    }
    return true;
}

static void examine_sinks(const struct ht_patient *patient)
{
    HT_AUTO_FREE char *switched_on = NULL;
    HT_AUTO_FREE char *busy = NULL;
    bool has_source = false, has_sink = false, has_large_sink = false;
    EACH_COMPONENT (component, patient) {
        const bool is_source = attribute(patient, component, "enable_source", 0) == 1;
        if (is_source || attribute(patient, component, "enable_sink", 0) == 1)
            ht_list_add(&switched_on, component->name);
        else if (is_busy(patient, component))
            ht_list_add(&busy, component->name);
        has_source |= is_source;
        has_sink |= component->can_record;
        has_large_sink |= component->can_record && strcmp(component->kind, "ETF") != 0 &&
                          strcmp(component->kind, "ETB") != 0;
    }
    if (switched_on)
        ht_finding(patient->diagnosis, has_source ? HT_FAULT : HT_WARNING, "enabled_in_sysfs",
                   "Switched on through sysfs: %s. A recording gets no trace from a sink %s.\n"
                   "Switch off the sources, and then the sinks:\n"
                   "  for f in " HT_CORESIGHT_DEVICES "/*/enable_source " HT_CORESIGHT_DEVICES
                   "/*/enable_sink; do echo 0 >$f; done",
                   switched_on,
                   has_source ? "that is used that way" : "once a source is switched on too");
    if (busy && !has_source)
        ht_finding(patient->diagnosis, HT_FAULT, "sink_busy",
                   "%s is capturing for someone else, and a sink serves one recorder at a time.\n"
                   "End the other perf, simpleperf or cs-record, or the debugger's trace session.",
                   busy);
    if (has_sink && !has_large_sink && !ht_diagnosis_has_fault(patient->diagnosis))
        ht_finding(
            patient->diagnosis, HT_HINT, "no_etr",
            "There is no ETR, and an on-chip buffer keeps only the end of each time slice.\n"
            "Describe the ETR in the device tree if the chip has one. Otherwise use --filter, "
            "or --drain for a statistical profile.");
}

static void examine_authentication(const struct ht_patient *patient)
{
    HT_AUTO_FREE char *forbidden = NULL;
    int64_t example = 0;
    bool some_allowed = false;
    for (size_t i = 0; i < arrlenu(patient->cpus); i++) {
        const int64_t status = ht_evidence_number(
            patient->evidence, -1, HT_CS_ETM_PMU "/cpu%d/mgmt/trcauthstatus", patient->cpus[i]);
        if (status >= 0 && ht_bits((uint64_t)status, 3, 2) == NSNID_DISABLED) {
            add_cpu(&forbidden, patient->cpus[i]);
            example = status;
        } else {
            some_allowed |= has_tracer(patient, patient->cpus[i]);
        }
    }
    if (forbidden)
        ht_finding(patient->diagnosis, some_allowed ? HT_WARNING : HT_FAULT, "trace_forbidden",
                   "TRCAUTHSTATUS is %#" PRIx64 " on %s: non-invasive debug is forbidden, so the "
                   "tracer stays silent.\n"
                   "Secure boot usually does this. Boot without it, or have the first-stage loader "
                   "assert NIDEN. Where fuses forbid debug, nothing can.",
                   (uint64_t)example, forbidden);
}

static bool saves_state(const struct ht_patient *patient, const struct ht_component *tracer)
{
    const int64_t policy = ht_evidence_number(
        patient->evidence, 0, "/sys/module/coresight_etm4x/parameters/pm_save_enable");
    for (size_t i = 0; policy != PM_SAVE_NEVER && i < arrlenu(patient->nodes); i++) {
        if (patient->nodes[i].saves_state)
            return true;
    }
    /* Only a memory-mapped tracer from a device tree can go without (etm4x_always_pm_save). */
    return policy == PM_SAVE_ALWAYS || (tracer && strcmp(tracer->kind, "ETE") == 0) ||
           ht_evidence_list(patient->evidence, "/sys/firmware/acpi");
}

/* State 0 is WFI, which keeps the power on. */
static const char *deep_idle_state(struct ht_evidence *evidence, int cpu)
{
    HT_AUTO_FREE char *states = ht_format("/sys/devices/system/cpu/cpu%d/cpuidle", cpu);
    HT_EACH_NAME (state, ht_evidence_list(evidence, "%s", states)) {
        if (ht_starts_with(state, "state") && strcmp(state, "state0") != 0 &&
            ht_evidence_number(evidence, 0, "%s/%s/disable", states, state) == 0) {
            const char *name = ht_evidence_text(evidence, "%s/%s/name", states, state);
            return name ? name : state;
        }
    }
    return NULL;
}

static void examine_idle(const struct ht_patient *patient)
{
    for (size_t i = 0; i < arrlenu(patient->cpus); i++) {
        const int cpu = patient->cpus[i];
        const char *state =
            has_tracer(patient, cpu) ? deep_idle_state(patient->evidence, cpu) : NULL;
        if (!state || saves_state(patient, ht_topology_tracer(&patient->topology, cpu)))
            continue;
        ht_finding(
            patient->diagnosis, HT_WARNING, "idle_states",
            "The idle state %s may power a CPU's tracer down, which loses its settings and "
            "can hang the board.\n"
            "Run as root, and cs-record keeps the CPUs out of it while it records. For good, "
            "add arm,coresight-loses-context-with-cpu to the ETMs' nodes, or boot with "
            "cpuidle.off=1.",
            state);
        return;
    }
}

static void examine_context_ids(const struct ht_patient *patient)
{
    const char built = ht_evidence_config(patient->evidence, "CONFIG_PID_IN_CONTEXTIDR");
    if (!built)
        ht_unknown(patient->diagnosis, "the kernel's configuration");
    else if (built == 'n' && ht_evidence_config(patient->evidence, "CONFIG_CORESIGHT") != 'n')
        ht_finding(patient->diagnosis, HT_WARNING, "no_context_id",
                   "The kernel does not write the thread's ID to CONTEXTIDR, so the trace cannot "
                   "say which thread ran.\n"
                   "Build it with CONFIG_PID_IN_CONTEXTIDR, or record with --per-thread.");
}

static void clear_patient(struct ht_patient *patient)
{
    ht_board_clear(&patient->board);
    ht_topology_clear(&patient->topology);
    ht_trace_nodes_free(patient->nodes);
    arrfree(patient->cpus);
}

bool ht_coresight_examine(struct ht_evidence *evidence, struct ht_diagnosis *diagnosis,
                          struct ht_error *err)
{
    __attribute__((cleanup(clear_patient))) struct ht_patient patient = {
        .evidence = evidence,
        .diagnosis = diagnosis,
        .topology = ht_topology_read(evidence),
        .nodes = ht_trace_nodes(evidence),
    };
    if (!ht_board_identify(evidence, &patient.board, err))
        return false;
    patient.cpus = find_cpus(&patient);
    patient.of_missing_part = can_trace_some_cpu(&patient) ? HT_WARNING : HT_FAULT;

    ht_fact(diagnosis, "model", ht_evidence_text(evidence, HT_DEVICE_TREE "/model"));
    ht_fact(diagnosis, "board", patient.board.name);
    ht_draw_topology(&patient.topology, diagnosis);
    examine_cpus(&patient, ht_examine_drivers(&patient));
    examine_ports(&patient);
    examine_sinks(&patient);
    examine_authentication(&patient);
    examine_idle(&patient);
    examine_context_ids(&patient);
    return true;
}
