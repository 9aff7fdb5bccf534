/* The nodes of the running device tree that a CPU's trace needs: tracers, links and sinks. */
#pragma once

#include "common/doctor/evidence.h"

#define HT_DEVICE_TREE "/sys/firmware/devicetree/base"

struct ht_trace_driver {
    const char *part;   /* as people call it */
    const char *option; /* of the kernel's configuration */
    const char *module;
    bool is_tracer;
};

struct ht_trace_node {
    char *path; /* in sysfs */
    const struct ht_trace_driver *driver;
    bool enabled; /* and so are the nodes above it */
    /* It is on the AMBA bus, which cannot even identify it without its clock. */
    bool needs_clock;
    bool has_clock;
    bool saves_state; /* arm,coresight-loses-context-with-cpu */
};

/* A vector, for ht_trace_nodes_free. */
struct ht_trace_node *ht_trace_nodes(struct ht_evidence *evidence);
void ht_trace_nodes_free(struct ht_trace_node *nodes);

/* Whether a property that is a list of strings has this one. */
bool ht_strings_include(struct ht_bytes property, const char *string);
