/* Loads a BPF program that returns a mark, and runs its arguments while that stays loaded. */
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    static const struct bpf_insn code[] = {
        {.code = BPF_ALU | BPF_MOV | BPF_K, .imm = 0x5eed},
        {.code = BPF_JMP | BPF_EXIT},
    };
    static union bpf_attr load = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
        .insn_cnt = sizeof(code) / sizeof(*code),
        .prog_name = "marked",
    };

    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "MIT";
    /* Unlike the original, a duplicate survives the exec. */
    if (count > 1 && dup((int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load))) >= 0)
        execvp(arguments[1], arguments + 1);
    err(EXIT_FAILURE, "bpf_program");
}
