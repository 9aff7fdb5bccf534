/* The emulated machine's /sys and /proc, as files in a temporary folder, so that events are parsed
 * and checked just as they are on hardware. */
#pragma once

#include "common/emulate/emulator.h"

struct ht_model {
    char *root;
    char *sysfs;
    char *procfs;
};

struct ht_model *ht_model_new(const struct ht_emulator *emulator, struct ht_error *err);
/* Removes the files. */
void ht_model_free(struct ht_model *model);
HT_DEFINE_AUTO(struct ht_model, ht_model_free)
