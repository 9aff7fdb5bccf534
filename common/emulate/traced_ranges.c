#include "common/emulate/traced_ranges.h"

bool ht_emulated_filters(const char *text, struct ht_address_filter **filters, struct ht_error *err)
{
    if (text && !ht_filters_parse(text, NULL, NULL, filters, err))
        return false;
    for (size_t i = 0; i < arrlenu(*filters); i++)
        if ((*filters)[i].action != HT_FILTER_RANGE || i == HT_EMULATED_RANGE_LIMIT)
            return ht_fail_usage(
                err,
                "--emulate honours up to %d ranges in --filter, but no start, stop "
                "or tracestop",
                HT_EMULATED_RANGE_LIMIT);
    return true;
}

void ht_traced_ranges_map(struct ht_traced_ranges *ranges, const struct ht_address_filter *filters,
                          const struct ht_written_mapping *mapping)
{
    for (size_t i = 0; i < arrlenu(filters); i++) {
        const uint64_t start = HT_MAX(filters[i].start, mapping->offset);
        const uint64_t end =
            HT_MIN(filters[i].start + filters[i].size, mapping->offset + mapping->size);
        HT_AUTO_FREE char *file = realpath(filters[i].file, NULL);

        if (start < end && file && !strcmp(file, mapping->path)) {
            ranges->of_filter[i].start = mapping->start + start - mapping->offset;
            ranges->of_filter[i].size = end - start;
        }
    }
}

bool ht_traced_ranges_hold(const struct ht_traced_ranges *ranges, uint64_t address)
{
    for (size_t i = 0; i < HT_LENGTH(ranges->of_filter); i++)
        if (address - ranges->of_filter[i].start < ranges->of_filter[i].size)
            return true;
    return false;
}
