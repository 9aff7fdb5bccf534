/* Help with a name that was mistyped. */
#pragma once

#include "common/base/containers.h"

/* ` (did you mean "NAME"?)` for the nearest in a vector of names, or "" where none is near. The
 * caller frees it. */
char *ht_did_you_mean(const char *typed, const char *const *names);
/* "a, b, c", or "none", for the caller to free. */
char *ht_join_names(const char *const *names);
