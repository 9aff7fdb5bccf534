/* The name that perf shows for an event that its recording does not name. */
#pragma once

#include <linux/perf_event.h>

/* Such as "cycles:u" or "dummy:HG", for the caller to free. */
char *ht_event_name_of(const struct perf_event_attr *attr);
