/* The binary interface of perf's --dlfilter plug-ins, as perf-dlfilter(1) documents it. Structures
 * only ever grow at their end, and start with their size. The names are those of the manual. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

struct dlfilter_sample {
    uint32_t size;
    uint16_t ins_lat, p_stage_cyc;
    uint64_t ip;
    int32_t pid, tid;
    uint64_t time, addr, id, stream_id, period, weight, transaction, insn_cnt, cyc_cnt;
    int32_t cpu;
    uint32_t flags;
    uint64_t data_src, phys_addr, data_page_size, code_page_size, cgroup;
    uint8_t cpumode, addr_correlates_sym;
    uint16_t misc;
    uint32_t raw_size;
    const void *raw_data;
    uint64_t brstack_nr;
    const void *brstack;
    uint64_t raw_callchain_nr;
    const void *raw_callchain;
    const char *event;
    int32_t machine_pid, vcpu;
};

struct dlfilter_location {
    uint32_t size, symoff;
    const char *sym;
    uint64_t addr, sym_start, sym_end;
    const char *dso;
    uint8_t sym_binding, is_64_bit, is_kernel_ip;
    uint32_t buildid_size;
    const uint8_t *buildid;
    uint8_t filtered;
    const char *comm;
    void *priv; /* since Linux 6.6 */
};

/* The plug-in defines one of these, perf_dlfilter_fns, with spare slots after it for later ones. */
struct dlfilter_services {
    const struct dlfilter_location *(*resolve_ip)(void *context);
    const struct dlfilter_location *(*resolve_addr)(void *context);
    char **(*args)(void *context, int *count);
    int32_t (*resolve_address)(void *context, uint64_t address, struct dlfilter_location *location);
    const uint8_t *(*insn)(void *context, uint32_t *length);
    const char *(*srcline)(void *context, uint32_t *line);
    struct perf_event_attr *(*attr)(void *context);
    int32_t (*object_code)(void *context, uint64_t ip, void *buffer, uint32_t length);
    void (*al_cleanup)(void *context, struct dlfilter_location *location); /* since Linux 6.6 */
};

typedef int dlfilter_start_fn(void **data, void *context);
typedef int dlfilter_stop_fn(void *data, void *context);
/* 0 keeps the sample, more drops it, and less is an error. */
typedef int dlfilter_event_fn(void *data, const struct dlfilter_sample *sample, void *context);
typedef const char *dlfilter_description_fn(const char **long_description);
