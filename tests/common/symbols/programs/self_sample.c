/* Writes what a DWARF sample of its innermost function would hold: 33 registers in the order of
 * perf_regs.h, and then the stack. It needs no kernel support, so it runs under qemu-user. */
#include <alloca.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static uint64_t registers[33];
static char *stack_end;
static volatile int depth;

__attribute__((noinline)) static int innermost(void)
{
#ifdef __aarch64__
    __asm__ volatile("stp x29, x30, [%0, 29 * 8]; mov x9, sp; adr x10, .; stp x9, x10, [%0, 31 * 8]"
                     :
                     : "r"(registers)
                     : "x9", "x10", "memory");
    const uint64_t pointer = registers[31];
#else
    __asm__ volatile("mov %%rbp, 6 * 8(%0); mov %%rsp, 7 * 8(%0); lea 0(%%rip), %%rax;"
                     "mov %%rax, 8 * 8(%0)"
                     :
                     : "r"(registers)
                     : "rax", "memory");
    const uint64_t pointer = registers[7];
#endif
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is the stack pointer */
    const char *stack = (const char *)pointer;

    return write(1, registers, sizeof(registers)) < 0 ||
           write(1, stack, (size_t)(stack_end - stack)) < 0;
}

__attribute__((noinline)) static int roomy(void)
{
    volatile char *room = alloca(1024 + (size_t)depth);

    room[0] = (char)innermost();
    return room[0];
}

__attribute__((noinline)) static int outermost(void)
{
    return roomy() + depth;
}

int main(int count, char **arguments)
{
    stack_end = (char *)(arguments + count);
    return outermost() + depth;
}
