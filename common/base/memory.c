#include "common/base/memory.h"

#include <stdio.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("hwtrace: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *ht_allocate(size_t count, size_t size)
{
    return checked(calloc(HT_MAX(count, 1), HT_MAX(size, 1)));
}

void *ht_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, HT_MAX(count, 1), HT_MAX(size, 1)));
}

void *ht_copy(const void *memory, size_t size)
{
    void *copy = ht_resize(NULL, size, 1);

    return size ? memcpy(copy, memory, size) : copy;
}

char *ht_copy_string(const char *text)
{
    return checked(strdup(text));
}

char *ht_format_list(const char *format, va_list arguments)
{
    char *text = NULL;

    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *ht_format(const char *format, ...)
{
    return HT_FORMAT_ARGUMENTS(format);
}
