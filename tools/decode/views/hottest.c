#include "tools/decode/views/hottest.h"

#include "common/base/containers.h"
#include "common/base/text.h"

void hottest_print(const struct ht_function_count *functions, size_t rows)
{
    uint64_t all = 0;

    for (size_t i = 0; i < arrlenu(functions); i++)
        all += functions[i].count;
    for (size_t i = 0; i < HT_MIN(arrlenu(functions), rows); i++) {
        const struct ht_function_count *function = &functions[i];
        printf("  %5.1f%% %15s  %-28s %s\n", 100.0 * (double)function->count / (double)all,
               ht_count(function->count).text,
               function->symbol ? function->symbol->name : "[no symbol]",
               function->image ? ht_image_name(function->image) : "[unmapped]");
    }
}
