#include "tools/console/console.h"

#include <errno.h>
#include <stdio.h>

#include "common/base/text.h"

static error_t parse_help(int key, HT_UNUSED char *text, struct argp_state *state)
{
    if (key == 'h')
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
    return ARGP_ERR_UNKNOWN;
}

const struct argp console_argp = {
    .options = (const struct argp_option[]){{NULL, 'h', NULL, OPTION_HIDDEN, NULL, 0}, {0}},
    .parser = parse_help,
};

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
