#include "common/flow/stack/functions.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "common/base/containers.h"

static uint8_t traits_of(const struct ht_symbol *symbol)
{
    static const struct {
        const char *clue; /* spares most names the pattern */
        const char *pattern;
        uint8_t traits;
    } known[] = {
        {".cold", "*.cold*", HT_TRAIT_PART},
        {"_dl_runtime", "_dl_runtime_resolve*", HT_TRAIT_STUB},
        {"setjmp", "*setjmp", HT_TRAIT_SETS_JUMP},
        {"longjmp", "*longjmp*", HT_TRAIT_UNWINDS | HT_TRAIT_LONG_JUMPS},
        {"_Unwind_", "_Unwind_Resume", HT_TRAIT_UNWINDS | HT_TRAIT_RESUMES},
        {"_Unwind_", "_Unwind_RaiseException", HT_TRAIT_UNWINDS},
        {"_Unwind_", "_Unwind_ForcedUnwind", HT_TRAIT_UNWINDS},
    };

    if (!symbol)
        return HT_TRAIT_UNNAMED;
    if (symbol->plt)
        return HT_TRAIT_STUB;
    for (size_t i = 0; i < HT_LENGTH(known); i++)
        if (strstr(symbol->raw_name, known[i].clue) &&
            fnmatch(known[i].pattern, symbol->raw_name, 0) == 0)
            return known[i].traits;
    return 0;
}

static uint32_t number_of(struct ht_functions *functions, struct ht_image *image,
                          const struct ht_symbol *symbol, uint64_t offset)
{
    const struct ht_function_key key = {ht_image_origin(image), offset};
    const ptrdiff_t found = hmgeti(functions->numbers, key);

    if (found >= 0)
        return functions->numbers[found].value;
    while (arrlenu(functions->list) < HT_FIRST_FUNCTION)
        arrput(functions->list, (struct ht_function){0});

    const uint32_t number = (uint32_t)arrlenu(functions->list);
    arrput(functions->list, ((struct ht_function){key.image, symbol, offset, traits_of(symbol)}));
    hmput(functions->numbers, key, number);
    return number;
}

uint32_t ht_functions_holding(struct ht_functions *functions, struct ht_image *image,
                              uint64_t offset)
{
    const struct ht_symbol *symbol = ht_image_symbol(image, offset);

    return number_of(functions, image, symbol, symbol ? symbol->offset : HT_ANYWHERE);
}

uint32_t ht_functions_called(struct ht_functions *functions, struct ht_image *image,
                             uint64_t offset)
{
    return number_of(functions, image, NULL, offset);
}

void ht_functions_release(struct ht_functions *functions)
{
    arrfree(functions->list);
    hmfree(functions->numbers);
}

char *ht_function_name_from(uint32_t number, const char *symbol, const char *image, uint64_t offset)
{
    static const char *const fixed[HT_FIRST_FUNCTION] = {
        [HT_NO_FUNCTION] = "[all]",
        [HT_UNKNOWN_CALLERS] = "[unknown callers]",
        [HT_OTHER_PATHS] = "[other paths]",
        [HT_UNMAPPED_CODE] = "[unknown]",
    };

    if (number < HT_FIRST_FUNCTION)
        return ht_copy_string(fixed[number]);
    if (symbol)
        return ht_copy_string(symbol);

    const char *file = basename(image);
    if (offset != HT_ANYWHERE)
        return ht_format("%s+0x%" PRIx64, file, offset);
    return *file == '[' ? ht_copy_string(file) : ht_format("[%s]", file);
}

char *ht_function_name(const struct ht_functions *functions, uint32_t number)
{
    if (number < HT_FIRST_FUNCTION)
        return ht_function_name_from(number, NULL, "", 0);

    const struct ht_function *function = &functions->list[number];
    return ht_function_name_from(number, function->symbol ? function->symbol->name : NULL,
                                 ht_image_name(function->image), function->offset);
}
