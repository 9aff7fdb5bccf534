/* Finds what emulation runs with: qemu, our plugin, and the target's libraries. */
#pragma once

#include "common/emulate/emulator.h"
#include "common/emulate/launch.h"

/* The folder of the plugin and the vdso, for the caller to free; NULL if they are missing. */
char *ht_emulator_folder(const struct ht_emulator *emulator, struct ht_error *err);

/* `channel` is the descriptor, in this process, that the plugin is to open. */
bool ht_launch_prepare(struct ht_launch *launch, const struct ht_emulator *emulator,
                       const char *folder, const char *program, int channel, struct ht_error *err);
