#include "bench/peers/input.h"

#include <err.h>

#include "common/base/file.h"
#include "common/base/text.h"

uint64_t parse_number(const char *text)
{
    uint64_t value;

    if (!ht_parse_number(text, &value))
        errx(2, "%s is not a number", text);
    return value;
}

static uint64_t cut_number(char *text, char separator)
{
    char *at = strrchr(text, separator);

    if (!at)
        errx(2, "%s is not FILE:OFFSET:SIZE@ADDRESS", text);
    *at = 0;
    return parse_number(at + 1);
}

struct image parse_image(char *text)
{
    struct image image = {.path = text};

    image.address = cut_number(text, '@');
    image.size = cut_number(text, ':');
    image.offset = cut_number(text, ':');
    return image;
}

struct ht_bytes map_file(const char *path)
{
    struct ht_bytes bytes;
    struct ht_error error;

    if (!ht_file_map(path, &bytes, &error))
        errx(1, "%s", error.message);
    return bytes;
}
