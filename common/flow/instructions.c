#include "common/flow/instructions.h"

bool ht_block_next_instruction(const struct ht_decode_arch *arch, const struct ht_block *block,
                               struct ht_block_instruction *instruction)
{
    const uint64_t address =
        instruction->size ? instruction->address + instruction->size : block->address;
    if (address == ht_block_end(block))
        return false;

    const uint64_t offset = ht_block_offset(block) + (address - block->address);
    const struct ht_bytes code = ht_bytes_slice(ht_image_code(block->region->image, offset), 0,
                                                block->region->end - address);
    /* Only the last instruction can run on into another region, and its size is known. */
    struct ht_instruction decoded = {.size = block->last_size};
    if (address != ht_block_last(block) && !arch->instruction(code, address, block->isa, &decoded))
        return false;
    *instruction = (struct ht_block_instruction){
        address, offset, ht_bytes_slice(code, 0, decoded.size), decoded.size};
    return true;
}
