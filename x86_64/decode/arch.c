#include "x86_64/decode/arch.h"

#include <elf.h>

#include "x86_64/decode/cutter.h"
#include "x86_64/decode/instruction.h"
#include "x86_64/decode/listing.h"
#include "x86_64/decode/reference.h"
#include "x86_64/decode/tuned.h"

const struct ht_decode_arch ht_x86_64_decode = {
    .name = "x86_64",
    .default_itrace = "cxwpe",
    .elf_machine = EM_X86_64,
    .narrow_elf_machine = EM_386,
    .claims = ht_pt_claims,
    .open = ht_pt_open,
    .close = ht_pt_close,
    .explain = ht_pt_explain,
    .cutter_create = ht_pt_cutter_create,
    .cut = ht_pt_cut,
    .cutter_destroy = ht_pt_cutter_destroy,
    .segment_free = ht_pt_segment_free,
    .engines[HT_ENGINE_TUNED] = {ht_pt_tuned_create, ht_pt_tuned_decode, ht_pt_tuned_destroy},
    .engines[HT_ENGINE_REFERENCE] = {ht_pt_reference_create, ht_pt_reference_decode,
                                     ht_pt_reference_destroy},
    .print_packets = ht_pt_print_packets,
    .instruction = ht_x86_instruction,
    .disassemble = ht_x86_disassemble,
};
