/* Where blocks end in A64, A32 and T32. */
#pragma once

#include "common/flow/block.h"

enum ht_arm_isa {
    HT_ISA_A64,
    HT_ISA_A64_WFX, /* on a core that traces WFI and WFE with an atom */
    HT_ISA_A32,
    HT_ISA_T32,
};

static inline bool ht_isa_is_a64(ht_isa isa)
{
    return isa <= HT_ISA_A64_WFX;
}

ht_instruction_fn ht_arm_instruction;

/* How many bytes at the start of `code`, up to `most`, may be instructions. Zeroed memory is not.
 */
size_t ht_arm_code_size(struct ht_bytes code, size_t most, bool a64);
