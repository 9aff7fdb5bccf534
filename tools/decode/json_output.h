/* Building JSON with json-c. Each function adds to `parent`: an object if `key` is given, and an
 * array if it is NULL. The parent owns what is added. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "common/base/memory.h"
#include "common/base/text.h"

HT_DEFINE_AUTO(json_object, json_object_put)

static inline json_object *json_add(json_object *parent, const char *key, json_object *value)
{
    if (key)
        json_object_object_add(parent, key, value);
    else
        json_object_array_add(parent, value);
    return value;
}

static inline void json_add_count(json_object *parent, const char *key, uint64_t count)
{
    json_add(parent, key, json_object_new_uint64(count));
}

/* NULL gives null. */
static inline void json_add_text(json_object *parent, const char *key, const char *text)
{
    HT_AUTO_FREE char *printable = text ? ht_printable_lines(text) : NULL;

    json_add(parent, key, text ? json_object_new_string(printable) : NULL);
}

static inline void json_print(json_object *root)
{
    puts(json_object_to_json_string_ext(root, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                  JSON_C_TO_STRING_NOSLASHESCAPE));
}
