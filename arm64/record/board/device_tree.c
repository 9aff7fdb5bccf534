#include "arm64/record/board/device_tree.h"

#include "common/base/containers.h"

/* The kernel's own limit (FDT_MAX_DEPTH). */
enum {
    DEEPEST = 64
};

static const struct ht_trace_driver
    etm4 = {"ETM", "CONFIG_CORESIGHT_SOURCE_ETM4X", "coresight_etm4x", true},
    etm3 = {"ETMv3 or PTM", "CONFIG_CORESIGHT_SOURCE_ETM3X", "coresight_etm3x", true},
    funnel = {"funnel", "CONFIG_CORESIGHT_LINKS_AND_SINKS", "coresight_funnel", false},
    replicator = {"replicator", "CONFIG_CORESIGHT_LINKS_AND_SINKS", "coresight_replicator", false},
    tmc = {"TMC (ETF and ETR)", "CONFIG_CORESIGHT_LINK_AND_SINK_TMC", "coresight_tmc", false},
    etb = {"ETB", "CONFIG_CORESIGHT_SINK_ETBV10", "coresight_etb10", false},
    trbe = {"TRBE", "CONFIG_CORESIGHT_TRBE", "coresight_trbe", false};

/* From Documentation/devicetree/bindings/arm/. */
static const struct {
    const char *compatible;
    const struct ht_trace_driver *driver;
} bindings[] = {
    {"arm,coresight-etm4x", &etm4},
    {"arm,coresight-etm4x-sysreg", &etm4},
    {"arm,embedded-trace-extension", &etm4},
    {"arm,coresight-etm3x", &etm3},
    {"arm,coresight-dynamic-funnel", &funnel},
    {"arm,coresight-static-funnel", &funnel},
    {"arm,coresight-funnel", &funnel},
    {"arm,coresight-dynamic-replicator", &replicator},
    {"arm,coresight-static-replicator", &replicator},
    {"arm,coresight-replicator", &replicator},
    {"arm,coresight-tmc", &tmc},
    {"arm,coresight-etb10", &etb},
    {"arm,trace-buffer-extension", &trbe},
};

struct walk {
    struct ht_evidence *evidence;
    struct ht_trace_node *nodes;
};

bool ht_strings_include(struct ht_bytes property, const char *string)
{
    const char *all = (const char *)property.data;
    for (size_t at = 0; at < property.size; at += strlen(all + at) + 1) {
        if (strcmp(all + at, string) == 0)
            return true;
    }
    return false;
}

static struct ht_bytes property(const struct walk *walk, const char *path, const char *name)
{
    return ht_evidence_bytes(walk->evidence, "%s/%s", path, name);
}

static void take_node(struct walk *walk, const char *path, bool enabled)
{
    const struct ht_bytes compatible = property(walk, path, "compatible");
    for (size_t i = 0; i < HT_LENGTH(bindings); i++) {
        if (!ht_strings_include(compatible, bindings[i].compatible))
            continue;
        const struct ht_trace_node node = {
            .path = ht_copy_string(path),
            .driver = bindings[i].driver,
            .enabled = enabled,
            .needs_clock = ht_strings_include(compatible, "arm,primecell"),
            .has_clock = property(walk, path, "clocks").size &&
                         ht_strings_include(property(walk, path, "clock-names"), "apb_pclk"),
            .saves_state = property(walk, path, "arm,coresight-loses-context-with-cpu").data,
        };
        arrput(walk->nodes, node);
        return;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST */
static void visit(struct walk *walk, const char *path, bool enabled, unsigned depth)
{
    const char *const *names = ht_evidence_list(walk->evidence, "%s", path);
    if (!names || depth > DEEPEST)
        return;
    /* A device tree has no links, but a copy of one might, and they might loop. */
    const char *real = depth ? ht_evidence_resolve(walk->evidence, "%s", path) : NULL;
    if (real && strcmp(real, path) != 0)
        return;
    const struct ht_bytes status = property(walk, path, "status");
    enabled &=
        !status.size || ht_strings_include(status, "okay") || ht_strings_include(status, "ok");
    take_node(walk, path, enabled);
    HT_EACH_NAME (name, names) {
        HT_AUTO_FREE char *child = ht_format("%s/%s", path, name);
        visit(walk, child, enabled, depth + 1);
    }
}

struct ht_trace_node *ht_trace_nodes(struct ht_evidence *evidence)
{
    struct walk walk = {.evidence = evidence};
    visit(&walk, HT_DEVICE_TREE, true, 0);
    return walk.nodes;
}

void ht_trace_nodes_free(struct ht_trace_node *nodes)
{
    for (size_t i = 0; i < arrlenu(nodes); i++)
        free(nodes[i].path);
    arrfree(nodes);
}
