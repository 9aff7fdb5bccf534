#include "arm64/record/board/drivers.h"

#include "common/base/text.h"

enum trouble {
    NONE,
    DISABLED,
    NO_CLOCK,
    NOT_BUILT,
    NOT_LOADED,
    WAITING,
    REFUSED,
};

/* "fe940000.etf" for the node etf@fe940000. Behind a bus that moves addresses, it is a guess. */
static char *device_name(const struct ht_trace_node *node)
{
    const char *name = basename(node->path), *at = strchr(name, '@');
    return at ? ht_format("%s.%.*s", at + 1, (int)(at - name), name) : ht_copy_string(name);
}

static bool is_registered(const struct ht_patient *patient, const struct ht_trace_node *node)
{
    const char *at = strchr(basename(node->path), '@');
    for (size_t i = 0; i < arrlenu(patient->topology.components); i++) {
        const struct ht_component *component = &patient->topology.components[i];
        if (component->node ? strcmp(component->node, node->path) == 0
                            : at && component->address == strtoull(at + 1, NULL, 16))
            return true;
    }
    return false;
}

/* The driver core keeps a link for each supplier, with a status that says if that has a driver. */
static bool waits_for_supplier(struct ht_evidence *evidence, const struct ht_trace_node *node)
{
    HT_AUTO_FREE char *name = device_name(node);
    HT_AUTO_FREE char *device = ht_format("/sys/bus/amba/devices/%s", name);
    HT_EACH_NAME (entry, ht_evidence_list(evidence, "%s", device)) {
        /* Neighbours on the path are listed too, though no probe waits for them. */
        if (!ht_starts_with(entry, "supplier:") || ht_starts_with(entry, "supplier:amba:") ||
            ht_evidence_number(evidence, 0, "%s/%s/sync_state_only", device, entry))
            continue;
        const char *status = ht_evidence_text(evidence, "%s/%s/status", device, entry);
        if (status && strcmp(status, "dormant") == 0)
            return true;
    }
    return ht_evidence_number(evidence, 0, "%s/waiting_for_supplier", device) == 1;
}

/* A tracer's driver rightly passes over a CPU that is off. */
static bool has_cpu_without_tracer(const struct ht_patient *patient)
{
    for (size_t i = 0; i < arrlenu(patient->cpus); i++) {
        if (!ht_topology_tracer(&patient->topology, patient->cpus[i]))
            return true;
    }
    return !patient->cpus;
}

/* A copy may lack the components, or the links that lead from them to their nodes. */
static bool shows_bindings(const struct ht_patient *patient)
{
    const struct ht_component *components = patient->topology.components;
    for (size_t i = 0; i < arrlenu(components); i++) {
        if (components[i].node || components[i].address)
            return true;
    }
    return ht_evidence_is_whole(patient->evidence) ||
           (!components && ht_evidence_list(patient->evidence, HT_CORESIGHT_DEVICES));
}

static enum trouble trouble_of(const struct ht_patient *patient, const struct ht_trace_node *node)
{
    struct ht_evidence *evidence = patient->evidence;
    if (is_registered(patient, node) ||
        (node->driver->is_tracer && !has_cpu_without_tracer(patient)))
        return NONE;
    if (!node->enabled)
        return DISABLED;
    if (node->needs_clock && !node->has_clock)
        return NO_CLOCK;

    const char built = ht_evidence_config(evidence, node->driver->option);
    if (built == 'n')
        return NOT_BUILT;
    if (!shows_bindings(patient))
        return NONE;
    /* A driver that has taken one of its nodes is there, whatever it is called. */
    bool loaded =
        built == 'y' || ht_evidence_list(evidence, "/sys/module/%s", node->driver->module);
    for (size_t i = 0; !loaded && i < arrlenu(patient->nodes); i++)
        loaded =
            patient->nodes[i].driver == node->driver && is_registered(patient, &patient->nodes[i]);
    if (waits_for_supplier(evidence, node))
        return WAITING;
    return loaded ? REFUSED : NOT_LOADED;
}

static void report(const struct ht_patient *patient, enum trouble trouble,
                   const struct ht_trace_driver *driver, const char *nodes)
{
    struct ht_diagnosis *diagnosis = patient->diagnosis;
    const enum ht_severity severity = patient->of_missing_part;
    switch (trouble) {
    case DISABLED:
        ht_finding(diagnosis, severity, "disabled_nodes",
                   "The device tree disables %s.\n"
                   "Set status = \"okay\" there, and in any node above.",
                   nodes);
        break;
    case NO_CLOCK:
        ht_finding(diagnosis, severity, "missing_clock",
                   "There is no clock named apb_pclk for %s, and without it the AMBA bus cannot "
                   "identify a component.\n"
                   "Add clocks = <the debug bus's clock> and clock-names = \"apb_pclk\" in the "
                   "device tree.",
                   nodes);
        break;
    case WAITING:
        ht_finding(diagnosis, severity, "missing_clock",
                   "The provider of the clock or power domain of %s has no driver.\n"
                   "Enable that driver; /sys/kernel/debug/devices_deferred names what is awaited.",
                   nodes);
        break;
    case NOT_BUILT:
        ht_finding(diagnosis, severity, "missing_driver",
                   "The kernel was built without the %s driver, which is needed for %s.\n"
                   "Build it with CONFIG_CORESIGHT and %s. Debian 12's 6.1 kernel lacks the TMC "
                   "driver; its linux-image-6.12-arm64 has all that is needed.",
                   driver->part, nodes, driver->option);
        break;
    case NOT_LOADED:
        ht_finding(diagnosis, severity, "driver_not_loaded",
                   "The %s driver, which is needed for %s, is not loaded.\n"
                   "Load it; if there is no such module, the kernel needs %s.\n"
                   "  modprobe %s",
                   driver->part, nodes, driver->option, driver->module);
        break;
    case REFUSED:
        ht_finding(diagnosis, severity, "probe_failed",
                   "The %s driver is there, but has not taken %s.\n"
                   "See what dmesg says of it. Check that reg is the right address with a size of "
                   "0x1000, that the node has in-ports or out-ports, %sand that the firmware has "
                   "powered the debug logic.",
                   driver->part, nodes, driver->is_tracer ? "that it names its cpu, " : "");
        break;
    case NONE:
        break;
    }
}

/* Nodes with the same trouble, and where that matters the same driver, share a finding. */
static struct ht_explained examine_nodes(const struct ht_patient *patient)
{
    const struct ht_trace_node *nodes = patient->nodes;
    HT_AUTO_ARRAY enum trouble *troubles = NULL;
    for (size_t i = 0; i < arrlenu(nodes); i++)
        arrput(troubles, trouble_of(patient, &nodes[i]));

    struct ht_explained explained = {0};
    for (size_t i = 0; i < arrlenu(troubles); i++) {
        const enum trouble trouble = troubles[i];
        const bool any_driver = trouble == DISABLED || trouble == NO_CLOCK || trouble == WAITING;
        HT_AUTO_FREE char *names = NULL;
        for (size_t j = i; trouble != NONE && j < arrlenu(troubles); j++) {
            if (troubles[j] != trouble || (!any_driver && nodes[j].driver != nodes[i].driver))
                continue;
            ht_list_add(&names, basename(nodes[j].path));
            *(nodes[j].driver->is_tracer ? &explained.tracers : &explained.paths) = true;
            troubles[j] = NONE;
        }
        report(patient, trouble, nodes[i].driver, names);
    }
    return explained;
}

static bool lacks_pmu(struct ht_evidence *evidence)
{
    return !ht_evidence_list(evidence, HT_CS_ETM_PMU) &&
           (ht_evidence_is_whole(evidence) || ht_evidence_list(evidence, HT_PMU_FOLDER));
}

static bool lacks_trace_nodes(const struct ht_patient *patient)
{
    struct ht_evidence *evidence = patient->evidence;
    /* Every whole tree has its CPUs. */
    if (ht_evidence_list(evidence, HT_DEVICE_TREE "/cpus"))
        return !patient->nodes && !patient->topology.components;
    if (!ht_evidence_list(evidence, "/sys/firmware/acpi"))
        ht_unknown(patient->diagnosis, "the device tree");
    return false;
}

struct ht_explained ht_examine_drivers(const struct ht_patient *patient)
{
    const struct ht_explained everything = {true, true};
    const bool no_nodes = lacks_trace_nodes(patient), no_pmu = lacks_pmu(patient->evidence);
    const bool no_core = no_pmu && ht_evidence_config(patient->evidence, "CONFIG_CORESIGHT") == 'n';
    if (no_nodes)
        ht_finding(patient->diagnosis, HT_FAULT, "no_trace_nodes",
                   "The device tree describes no trace components.\n%s",
                   patient->board.device_tree
                       ? patient->board.device_tree
                       : "Add nodes for the ETMs, funnels and sinks, with the addresses from the "
                         "chip's manual. hwtrace's zynqmp-coresight.dtsi is an example.");
    if (no_core)
        ht_finding(patient->diagnosis, HT_FAULT, "no_coresight",
                   "The kernel was built without CONFIG_CORESIGHT.\n"
                   "Build it with the options in hwtrace's coresight.config.");
    if (no_nodes || no_core)
        return everything;

    const struct ht_explained explained = examine_nodes(patient);
    if (!no_pmu)
        return explained;
    if (!ht_diagnosis_has_fault(patient->diagnosis))
        ht_finding(patient->diagnosis, HT_FAULT, "no_pmu",
                   "There is no cs_etm PMU: the CoreSight drivers are not loaded, or this machine "
                   "has no such hardware.\n"
                   "--emulate traces a program without hardware. On a machine that has it:\n"
                   "  modprobe -a coresight_etm4x coresight_tmc coresight_funnel "
                   "coresight_replicator");
    return everything;
}
