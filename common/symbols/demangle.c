#include "common/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

char *ht_demangle(const char *name)
{
    /* Rust's older names are valid C++ names too, so Rust comes first. */
    HT_AUTO_FREE char *rust = *name == '_' ? rust_demangle(name, DMGL_NO_OPTS) : NULL;
    HT_AUTO_FREE char *plain = rust ? NULL : cplus_demangle_v3(name, DMGL_NO_OPTS);
    HT_AUTO_FREE char *whole = plain ? ht_format("%s%s", plain, strchrnul(name, '.')) : NULL;

    return ht_printable(rust ?: whole ?: name);
}
