/* The source files that debug information names, read as they are needed. */
#pragma once

#include "tools/decode/view.h"

/* Starts zeroed but for the first two, which are borrowed. */
struct source_texts {
    const struct job *job;
    const char *loss; /* what a file that cannot be read costs, for the warning */
    unsigned failures;
    struct source_text {
        const char *key; /* the file's name, borrowed */
        char *all;
        char **lines; /* a vector */
    } * files;
};

/* A line as it is in the file, counted from 1, or NULL. It lasts until another file is asked for.
 */
const char *source_text_line(struct source_texts *texts, const char *file, uint32_t line);
void source_texts_release(struct source_texts *texts);
#define AUTO_SOURCE_TEXTS __attribute__((cleanup(source_texts_release)))
