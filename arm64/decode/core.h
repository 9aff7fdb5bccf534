/* The cores that can be named, and what the name says of their trace units. */
#pragma once

#include "arm64/tracer.h"

/* Sets the profile and the architecture from a name such as Cortex-R5 or ARMv8-M, as far as it
 * tells them. */
void ht_core_describe(const char *name, struct ht_tracer *tracer);

/* The same for --core, which also sets the ID registers. It fails for an unknown core, and for one
 * that does not speak the tracer's protocol. */
bool ht_core_apply(const char *name, struct ht_tracer *tracer, struct ht_error *err);
