#include "common/perfdata/read/event_name.h"

#include <inttypes.h>

#include "common/base/memory.h"
#include "common/event/names.h"

/* The letters that would ask for these attributes. Guests are left out by default once any other
 * letter is given. */
static char *with_modifiers(const char *name, const struct perf_event_attr *attr)
{
    const bool levels = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    const bool machines = attr->exclude_host || attr->exclude_guest == (levels || attr->precise_ip);
    HT_AUTO_FREE char *letters =
        ht_format("%s%s%s%.*s%s%s", levels && !attr->exclude_kernel ? "k" : "",
                  levels && !attr->exclude_user ? "u" : "", levels && !attr->exclude_hv ? "h" : "",
                  (int)attr->precise_ip, "ppp", machines && !attr->exclude_host ? "H" : "",
                  machines && !attr->exclude_guest ? "G" : "");

    return ht_format("%s%s%s", name, *letters ? ":" : "", letters);
}

char *ht_event_name_of(const struct perf_event_attr *attr)
{
    /* On a hybrid machine, the top half of a hardware event's config is its PMU. */
    for (const struct ht_named_event *event = ht_named_events; event->name; event++)
        if (event->type == attr->type && event->config == (uint32_t)attr->config)
            return with_modifiers(event->name, attr);
    if (attr->type == PERF_TYPE_TRACEPOINT)
        return ht_copy_string("unknown tracepoint");
    if (attr->type != PERF_TYPE_RAW)
        return ht_format("unknown attr type: %u", attr->type);
    HT_AUTO_FREE char *raw = ht_format("raw 0x%" PRIx64, (uint64_t)attr->config);
    return with_modifiers(raw, attr);
}
