/* Prints an entry in the layout of perf script. */
#pragma once

#include "tools/decode/views/script/entry.h"
#include "tools/decode/views/script/places.h"

/* An address with its symbol and file, as it was last printed. */
struct printed_place {
    uint64_t address;
    struct ht_space space;
    uint32_t fields;
    char *text; /* a vector */
};

/* Starts zeroed but for the first four. */
struct printer {
    struct places *places;
    bool nanoseconds;
    bool inlined; /* show inlined functions in stacks */
    size_t name_width;

    char *line;
    /* The start of the last line, which the next usually shares. */
    char *head;
    const struct kind *head_kind;
    struct ht_sample head_sample;
    uint32_t head_version; /* of its space */
    /* Columns that widen as the output goes on. */
    size_t source_width;
    size_t indent_width;
    struct printed_place printed[PLACES];
};

void printer_print(struct printer *printer, const struct entry *entry);
void printer_release(struct printer *printer);
