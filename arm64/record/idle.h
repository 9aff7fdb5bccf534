/* Whether an idle CPU can take its tracer's power with it. */
#pragma once

#include "common/event/machine.h"

/* True where the CPU may enter a state deeper than WFI, and its tracer is not one that the driver
 * saves and restores. */
bool ht_idle_endangers_tracer(const struct ht_machine *machine, int cpu);
