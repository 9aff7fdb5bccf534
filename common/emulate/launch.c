#include "common/emulate/launch.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/emulate/program.h"

enum {
    ADDED_WORDS = 16
}; /* qemu, its options, an interpreter, its argument and the final NULL */

static const char *machine_name(uint16_t machine)
{
    switch (machine) {
    case EM_AARCH64:
        return "arm64";
    case EM_X86_64:
        return "x86-64";
    default:
        return "another architecture";
    }
}

static bool check_program(const struct ht_launch *launch, const char *path,
                          const struct ht_program *program, struct ht_error *err)
{
    if (program->machine != launch->machine)
        return ht_fail(err,
                       "%s is a program for %s, and this recorder emulates %s\n"
                       "Build it for %s, or use the recorder of its architecture.",
                       path, machine_name(program->machine), machine_name(launch->machine),
                       machine_name(launch->machine));

    HT_AUTO_FREE char *loader = ht_format("%s%s", launch->sysroot, program->interpreter);
    if (!*program->interpreter || access(loader, R_OK) == 0 ||
        access(program->interpreter, R_OK) == 0)
        return true;
    return ht_fail(err,
                   "%s needs the loader %s, which is not under %s\n"
                   "Install Debian's libc6-%s-cross, or set QEMU_LD_PREFIX to a copy of the "
                   "target's root file system.",
                   path, program->interpreter, launch->sysroot,
                   launch->machine == EM_AARCH64 ? "arm64" : "amd64");
}

static char **put_words(char **at, const char *const *words, size_t count)
{
    return mempcpy(at, words, count * sizeof(*words));
}

char **ht_launch_command(const struct ht_launch *launch, const char *path, char *const *arguments,
                         struct ht_error *err)
{
    struct ht_program program;
    size_t count = 0;

    if (!ht_program_read(path, &program, err))
        return NULL;
    while (arguments[count])
        count++;

    HT_AUTO_FREE char **command = ht_allocate(1, (count + ADDED_WORDS) * sizeof(char *) + PATH_MAX);
    const char *binary = path;
    const char *option = "";
    const bool is_script = program.is_script;
    if (is_script) {
        char *line = ht_trim(memcpy(command + count + ADDED_WORDS, program.interpreter, PATH_MAX));

        binary = strsep(&line, " \t");
        option = line ? ht_trim(line) : "";
        if (!ht_program_read(binary, &program, err))
            return ht_fail_in(err, "the interpreter of %s", path), NULL;
    }
    if (!check_program(launch, binary, &program, err))
        return NULL;

    const char *const name = is_script || !count ? binary : arguments[0];
    const char *const start[] = {launch->qemu, "-plugin",   launch->plugin, "-L", launch->sysroot,
                                 "-cpu",       launch->cpu, "-0",           name, "--",
                                 binary};
    char **at = put_words(command, start, HT_LENGTH(start));
    at = put_words(at, &option, *option != 0);
    at = put_words(at, &path, is_script);
    if (count)
        memcpy(at, arguments + 1, (count - 1) * sizeof(*arguments));
    return HT_STEAL(command);
}
