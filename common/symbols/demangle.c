#include "common/symbols/demangle.h"

#include <libiberty/demangle.h>

#include "common/base/memory.h"
#include "common/base/text.h"

char *ht_demangle(const char *name)
{
    HT_AUTO_FREE char *plain = *name == '_' ? cplus_demangle(name, DMGL_AUTO) : NULL;

    return ht_printable(plain ?: name);
}
