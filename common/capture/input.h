/* What the user asked to open. The strings are borrowed for the life of the capture. */
#pragma once

#include "common/base/containers.h"
#include "common/symbols/image.h"

enum ht_framing {
    HT_FRAMING_DEFAULT,
    HT_FRAMING_NONE, /* --unframed */
    HT_FRAMING_PORT, /* --tpiu */
};

struct ht_input {
    const char *path;
    bool live; /* a recording that is still being written; see ht_capture_advance */
    struct ht_code_search search;
    const char *raw; /* the protocol of a bare dump, or NULL */
    enum ht_framing framing;
    const char *core;
    const char *buffer;
    /* Vectors of the values of --reg, --image and --image-list. */
    const char **registers;
    const char **images;
    const char **image_lists;
};

/* Frees the vectors. */
static inline void ht_input_release(struct ht_input *input)
{
    arrfree(input->search.binaries);
    arrfree(input->registers);
    arrfree(input->images);
    arrfree(input->image_lists);
}
