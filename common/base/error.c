#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/memory.h"

static bool set(struct ht_error *err, enum ht_error_kind kind, const char *first, const char *joint,
                const char *second)
{
    HT_AUTO_FREE char *whole = ht_format("%s%s%s", first, joint, second);

    err->kind = kind;
    snprintf(err->message, sizeof(err->message), "%s", whole);
    return false;
}

bool ht_fail(struct ht_error *err, const char *format, ...)
{
    HT_AUTO_FREE char *text = HT_FORMAT_ARGUMENTS(format);

    return set(err, HT_ERROR_FAILED, text, "", "");
}

bool ht_fail_usage(struct ht_error *err, const char *format, ...)
{
    HT_AUTO_FREE char *text = HT_FORMAT_ARGUMENTS(format);

    return set(err, HT_ERROR_USAGE, text, "", "");
}

bool ht_fail_in(struct ht_error *err, const char *format, ...)
{
    HT_AUTO_FREE char *text = HT_FORMAT_ARGUMENTS(format);

    return set(err, err->kind, text, ": ", err->message);
}

bool ht_fail_more(struct ht_error *err, const char *format, ...)
{
    HT_AUTO_FREE char *text = HT_FORMAT_ARGUMENTS(format);

    return set(err, err->kind, err->message, "\n", text);
}
