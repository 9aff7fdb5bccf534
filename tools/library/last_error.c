#include "tools/library/last_error.h"

#include "common/base/memory.h"
#include "common/base/text.h"
#include "include/hwtrace/hwtrace.h"

static _Thread_local struct ht_error last;

int last_error_say(const char *message)
{
    HT_AUTO_FREE char *printable = ht_printable_lines(message);

    ht_fail(&last, "%s", printable);
    return -1;
}

const char *ht_last_error(void)
{
    return last.message;
}

const char *ht_version(void)
{
    return HT_VERSION;
}
