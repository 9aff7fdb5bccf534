#include "x86_64/abi/abi.h"

#include <elf.h>

#include "common/base/cursor.h"

static const uint32_t ENDBR64 = 0xfa1e0ff3;

enum {
    BND_PREFIX = 0xf2,
    JMP_RIP_RELATIVE = 0x25ff,
    PUSH_IMM32 = 0x68,
    JMP_REL8 = 0xeb,
    JMP_REL32 = 0xe9,
    JCC_REL8 = 0x70,
    ESCAPE = 0x0f,
    JCC_REL32 = 0x80,
};

/* [endbr64]; [bnd] jmp *SLOT(%rip); and padding, or the push and jump that bind it lazily. */
static bool plt_stub(struct ht_bytes code, uint64_t address, uint64_t *slot, size_t *size)
{
    struct ht_cursor stub = ht_cursor_over(code, "PLT", 0);
    const bool guarded = code.size >= 4 && ht_load32(code.data) == ENDBR64;

    ht_read_bytes(&stub, guarded ? 4 : 0);
    if (stub.rest.size && *stub.rest.data == BND_PREFIX)
        ht_read8(&stub);
    if (ht_read16(&stub) != JMP_RIP_RELATIVE)
        return false;
    const int64_t distance = ht_sign_extend(ht_read32(&stub), 32);
    if (stub.overrun)
        return false;
    *slot = address + stub.position + (uint64_t)distance;
    *size = guarded || ht_read8(&stub) == PUSH_IMM32 ? 16 : 8;
    return true;
}

/* The recorders have no length decoder, so every byte is tried as the opcode of a JMP or Jcc. */
static bool jumps_to(struct ht_bytes code, size_t target)
{
    for (size_t at = 0; at + 2 <= code.size; at++) {
        const uint8_t *opcode = code.data + at;

        if ((*opcode == JMP_REL8 || (*opcode & 0xf0) == JCC_REL8) &&
            at + 2 + (uint64_t)ht_sign_extend(opcode[1], 8) == target)
            return true;
        if ((*opcode == JMP_REL32 ||
             (at && opcode[-1] == ESCAPE && (*opcode & 0xf0) == JCC_REL32)) &&
            at + 5 <= code.size &&
            at + 5 + (uint64_t)ht_sign_extend(ht_load32(opcode + 1), 32) == target)
            return true;
    }
    return false;
}

/* The kernel's enum perf_event_x86_regs, which only an x86 host has a header for. */
enum {
    PERF_REG_X86_AX,
    PERF_REG_X86_BX,
    PERF_REG_X86_CX,
    PERF_REG_X86_DX,
    PERF_REG_X86_SI,
    PERF_REG_X86_DI,
    PERF_REG_X86_BP,
    PERF_REG_X86_SP,
    PERF_REG_X86_IP,
    PERF_REG_X86_R8 = 16,
};

/* The DWARF numbers are those of the psABI's "DWARF Register Number Mapping". */
const struct ht_abi ht_x86_64_abi = {
    .elf_machine = EM_X86_64,
    .names = {"x86_64", "x86"},
    .plt_stub = plt_stub,
    .plt_alignment = 8,
    .jumps_to = jumps_to,
    .registers = 16,
    .sample_bit = {PERF_REG_X86_AX, PERF_REG_X86_DX, PERF_REG_X86_CX, PERF_REG_X86_BX,
                   PERF_REG_X86_SI, PERF_REG_X86_DI, PERF_REG_X86_BP, PERF_REG_X86_SP,
                   PERF_REG_X86_R8, PERF_REG_X86_R8 + 1, PERF_REG_X86_R8 + 2, PERF_REG_X86_R8 + 3,
                   PERF_REG_X86_R8 + 4, PERF_REG_X86_R8 + 5, PERF_REG_X86_R8 + 6,
                   PERF_REG_X86_R8 + 7},
    .pc_bit = PERF_REG_X86_IP,
    .stack_pointer = 7,
    .pc_number = 16,
    .frame_pointer = 6,
};
