#include "x86_64/abi/abi.h"

#include <elf.h>

#include "common/base/cursor.h"

static const uint32_t ENDBR64 = 0xfa1e0ff3;

enum {
    BND_PREFIX = 0xf2,
    JMP_RIP_RELATIVE = 0x25ff,
    PUSH_IMM32 = 0x68,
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
    .registers = 16,
    .sample_bit = {PERF_REG_X86_AX, PERF_REG_X86_DX, PERF_REG_X86_CX, PERF_REG_X86_BX,
                   PERF_REG_X86_SI, PERF_REG_X86_DI, PERF_REG_X86_BP, PERF_REG_X86_SP,
                   PERF_REG_X86_R8, PERF_REG_X86_R8 + 1, PERF_REG_X86_R8 + 2, PERF_REG_X86_R8 + 3,
                   PERF_REG_X86_R8 + 4, PERF_REG_X86_R8 + 5, PERF_REG_X86_R8 + 6,
                   PERF_REG_X86_R8 + 7},
    .pc_bit = PERF_REG_X86_IP,
    .stack_pointer = 7,
    .pc_number = 16,
};
