#include "tools/console/console.h"

#include <errno.h>
#include <stdio.h>

#include "common/base/text.h"

void console_say(const char *format, ...)
{
    HT_AUTO_FREE char *raw = HT_FORMAT_ARGUMENTS(format);
    HT_AUTO_FREE char *text = ht_printable_lines(raw);

    fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}

static void show_warning(HT_UNUSED void *context, const char *text)
{
    console_say("warning: %s", text);
}

struct ht_notices *console_notices(void)
{
    return ht_notices_new(show_warning, NULL);
}

int console_fail(const struct ht_error *err)
{
    console_say("%s", err->message);
    return (int)(err->kind ?: HT_ERROR_FAILED);
}
