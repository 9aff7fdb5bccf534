/* Probe sites in the running kernel and its modules, less those that are not there to be probed. */
#pragma once

#include "common/record/probe/place.h"

/* Whether it is a vmlinux or a module. */
bool ht_is_kernel_file(const struct ht_elf *elf);

/* `binary` is a vmlinux, a module, or NULL for whatever is installed. False where nothing is found.
 */
bool ht_probe_add_kernel_sites(struct ht_probe *probe, const struct ht_probe_place *place,
                               struct ht_binary *binary, const struct ht_probe_context *context,
                               struct ht_error *err);
