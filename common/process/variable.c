#include "common/process/variable.h"

#include "common/base/containers.h"

/* A file's segments all move together, so the place of its code gives that of its data. */
static bool link_address_by(const struct ht_region *code, uint64_t address, uint64_t *link_address)
{
    const struct ht_load_segment *segments = ht_image_file(code->image)->segments;
    const struct ht_load_segment *text = NULL;

    for (size_t i = 0; i < arrlenu(segments) && !text; i++)
        if (segments[i].executable && segments[i].offset + segments[i].size > code->offset)
            text = &segments[i];
    if (!text)
        return false;
    *link_address = address - (code->start - code->offset) + (text->address - text->offset);
    for (size_t i = 0; i < arrlenu(segments); i++)
        if (*link_address - segments[i].address < segments[i].memory_size)
            return true;
    return false;
}

struct ht_image *ht_history_variable(const struct ht_history *history, int32_t pid, uint64_t time,
                                     uint64_t address, uint64_t *link_address)
{
    const struct ht_region *neighbours[2];

    ht_history_neighbours(history, ht_history_space(history, pid, time, NULL), address, neighbours);
    for (size_t i = 0; i < HT_LENGTH(neighbours); i++)
        if (neighbours[i] && link_address_by(neighbours[i], address, link_address))
            return neighbours[i]->image;
    return NULL;
}
