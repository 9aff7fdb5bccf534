/* SPDX-License-Identifier: GPL-2.0 */
/* What the model components share. They stand in for the ETM4x, TMC, funnel, replicator and TPIU
 * drivers; paths, sink hashes, trace IDs and the cs_etm PMU are the kernel's own. */
#pragma once

#include <linux/coresight.h>
#include <linux/version.h>

#define HAS_ID_MAPS (LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0))
#if HAS_ID_MAPS
typedef enum cs_mode mode_type;
typedef struct coresight_connection *port_type;
#else
typedef u32 mode_type;
typedef int port_type;
enum {
    CS_MODE_DISABLED,
    CS_MODE_SYSFS,
    CS_MODE_PERF,
};
#endif

/* Each fills in the type, name, operations and attributes of `description`. */
int etm_describe(struct coresight_desc *description);
int etf_describe(struct coresight_desc *description);
int etr_describe(struct coresight_desc *description);

/* Exported by the core, but declared in its private headers. */
int etm_perf_symlink(struct coresight_device *device, bool link);

/* Hands a source's bytes to the sink that this CPU's perf event has switched on. */
void tmc_receive(u8 id, const u8 *bytes, unsigned int size);
