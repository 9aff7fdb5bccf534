/* Runs one of perf's --dlfilter plug-ins. */
#pragma once

#include "tools/decode/views/script/entry.h"
#include "tools/decode/views/script/places.h"

struct dlfilter;

/* Loads it and calls its `start`. The vector `arguments` and `places` are borrowed for its life. */
struct dlfilter *dlfilter_start(const char *name, char **arguments, struct places *places,
                                struct ht_error *err);
/* Calls its `stop`, and frees it. `err` is only written on failure. */
bool dlfilter_stop(struct dlfilter *filter, struct ht_error *err);

/* It wants to see entries before the user's selection is applied. */
bool dlfilter_looks_early(const struct dlfilter *filter);
/* `keep` says whether the user's selection keeps the entry, and is cleared if the plug-in does not.
 */
bool dlfilter_judge(struct dlfilter *filter, const struct entry *entry, bool *keep,
                    struct ht_error *err);

/* Prints the plug-ins in the current folder and in perf's, with their descriptions. */
void dlfilter_list(void);
