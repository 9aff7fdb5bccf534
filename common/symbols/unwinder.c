#include "common/symbols/unwinder.h"

#include "common/symbols/image_private.h"
#include "common/symbols/unwind_libdw.h"
#include "common/symbols/unwind_libunwind.h"

struct ht_unwinder {
    struct ht_libunwind *native; /* NULL where libunwind cannot serve this file */
    struct ht_libdw *own;
    struct ht_libdw *debug; /* for .debug_frame in the debug file */
};

void ht_unwinder_free(struct ht_unwinder *unwinder)
{
    if (!unwinder)
        return;
    ht_libunwind_free(unwinder->native);
    ht_libdw_free(unwinder->own);
    ht_libdw_free(unwinder->debug);
    free(unwinder);
}

static enum ht_step_result step_with_libdw(struct ht_libdw **libdw, const struct ht_elf *elf,
                                           struct ht_step *step)
{
    *libdw = *libdw ?: ht_libdw_new(elf);
    return ht_libdw_step(*libdw, step);
}

enum ht_step_result ht_unwind_step(struct ht_image *image, struct ht_step *step)
{
    image = ht_image_located(image);
    HT_HOLD(&image->lock);
    const struct ht_elf *elf = image->binary->elf;

    if (!image->unwinder) {
        image->unwinder = HT_NEW(struct ht_unwinder);
        image->unwinder->native = ht_libunwind_new(elf, image->images->notices);
    }
    struct ht_unwinder *unwinder = image->unwinder;
    enum ht_step_result result =
        unwinder->native ? ht_libunwind_step(unwinder->native, step) : HT_STEP_NO_INFO;
    if (result == HT_STEP_NO_INFO)
        result = step_with_libdw(&unwinder->own, elf, step);
    if (result != HT_STEP_NO_INFO)
        return result;
    const struct ht_elf *debug = ht_binary_debug_file(image->binary);
    return debug && ht_elf_dwarf_section(debug, "frame")
               ? step_with_libdw(&unwinder->debug, debug, step)
               : HT_STEP_NO_INFO;
}
