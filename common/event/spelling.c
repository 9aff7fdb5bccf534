#include "common/event/spelling.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>

enum {
    LONGEST = 64
};

/* Levenshtein's, one row at a time. */
static size_t distance(const char *a, const char *b)
{
    const size_t length = strlen(b);
    size_t row[LONGEST + 1];

    if (length > LONGEST || strlen(a) > LONGEST)
        return SIZE_MAX;
    for (size_t k = 0; k <= length; k++)
        row[k] = k;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t k = 1; k <= length; k++) {
            const bool differ = tolower((unsigned char)*a) != tolower((unsigned char)b[k - 1]);
            const size_t replaced = diagonal + differ;
            diagonal = row[k];
            row[k] = HT_MIN(replaced, HT_MIN(row[k], row[k - 1]) + 1);
        }
    }
    return row[length];
}

char *ht_did_you_mean(const char *typed, const char *const *names)
{
    const char *nearest = NULL;
    size_t least = HT_MIN(strlen(typed) / 3, (size_t)2) + 1;

    for (size_t i = 0; i < arrlenu(names); i++) {
        const size_t edits = distance(typed, names[i]);
        if (edits < least) {
            least = edits;
            nearest = names[i];
        }
    }
    return nearest ? ht_format(" (did you mean \"%s\"?)", nearest) : ht_copy_string("");
}

char *ht_join_names(const char *const *names)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (size_t i = 0; i < arrlenu(names); i++)
        fprintf(out, "%s%s", i ? ", " : "", names[i]);
    if (!arrlenu(names))
        fputs("none", out);
    fclose(out);
    return text;
}
