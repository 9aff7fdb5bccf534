#include "common/event/machine.h"

#include <dirent.h>
#include <stdio.h>

#include "common/base/file.h"
#include "common/base/text.h"

enum {
    TEXT_LIMIT = 4 << 20
};

HT_DEFINE_AUTO(FILE, fclose)

/* Takes over `path`. */
static char *rooted(const struct ht_machine *machine, char *path)
{
    const bool in_sysfs = ht_starts_with(path, "/sys/");
    const char *root = in_sysfs                         ? machine->sysfs
                       : ht_starts_with(path, "/proc/") ? machine->procfs
                                                        : NULL;
    if (!root)
        return path;
    char *moved = ht_format("%s%s", root, strchr(path + 1, '/'));
    free(path);
    return moved;
}

char *ht_machine_path(const struct ht_machine *machine, const char *format, ...)
{
    return rooted(machine, HT_FORMAT_ARGUMENTS(format));
}

static char *read_text(const char *path)
{
    struct ht_error ignored;
    HT_AUTO_FREE char *text = ht_file_read(path, TEXT_LIMIT, NULL, &ignored);

    return text ? ht_copy_string(ht_trim(text)) : NULL;
}

char *ht_machine_text(const struct ht_machine *machine, const char *format, ...)
{
    HT_AUTO_FREE char *path = rooted(machine, HT_FORMAT_ARGUMENTS(format));

    return read_text(path);
}

char **ht_machine_list(const struct ht_machine *machine, const char *format, ...)
{
    HT_AUTO_FREE char *path = rooted(machine, HT_FORMAT_ARGUMENTS(format));
    HT_AUTO_FREE struct dirent **entries = NULL;
    const int count = scandir(path, &entries, NULL, versionsort);
    char **names = NULL;

    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            arrput(names, ht_copy_string(entries[i]->d_name));
        free(entries[i]);
    }
    return names;
}

void ht_names_free(char **names)
{
    for (size_t i = 0; i < arrlenu(names); i++)
        free(names[i]);
    arrfree(names);
}

bool ht_machine_has(const struct ht_machine *machine, const char *format, ...)
{
    HT_AUTO_FREE char *path = rooted(machine, HT_FORMAT_ARGUMENTS(format));

    return access(path, F_OK) == 0;
}

bool ht_machine_number(const struct ht_machine *machine, int base, int64_t *value,
                       const char *format, ...)
{
    HT_AUTO_FREE char *path = rooted(machine, HT_FORMAT_ARGUMENTS(format));
    HT_AUTO_FREE char *text = read_text(path);
    char *end;

    if (!text || !*text)
        return false;
    const uint64_t number = strtoull(text, &end, base);
    if (!*end)
        *value = (int64_t)number;
    return !*end;
}

int *ht_cpus_parse(const char *text)
{
    HT_AUTO_ARRAY int32_t *listed = NULL;
    bool named[HT_CPU_LIMIT] = {0};
    int *cpus = NULL;

    if (!text || !ht_parse_id_list(text, &listed))
        return NULL;
    for (size_t i = 0; i < arrlenu(listed); i++) {
        if (listed[i] >= HT_CPU_LIMIT)
            return NULL;
        named[listed[i]] = true;
    }
    for (int cpu = 0; cpu < HT_CPU_LIMIT; cpu++)
        if (named[cpu])
            arrput(cpus, cpu);
    return cpus;
}

bool ht_cpus_have(const int *cpus, int cpu)
{
    const size_t at = HT_PARTITION_POINT(i, arrlenu(cpus), cpus[i] < cpu);

    return at < arrlenu(cpus) && cpus[at] == cpu;
}

char *ht_cpus_text(const int *cpus)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (size_t first = 0, last = 0; first < arrlenu(cpus); first = ++last) {
        while (last + 1 < arrlenu(cpus) && cpus[last + 1] == cpus[last] + 1)
            last++;
        fprintf(out, "%s%d", first ? "," : "", cpus[first]);
        if (last > first)
            fprintf(out, "-%d", cpus[last]);
    }
    fclose(out);
    return text;
}

/* A list, for the caller to free, of CPU 0, those that a PMU serves, and those with a tracer. */
static char *cpus_of_pmus(const struct ht_machine *machine)
{
    HT_AUTO(ht_names_free) char **pmus = ht_machine_list(machine, HT_PMU_FOLDER);
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    uint64_t cpu;

    fputc('0', out);
    for (size_t i = 0; i < arrlenu(pmus); i++) {
        HT_AUTO(ht_names_free)
        char **files = ht_machine_list(machine, HT_PMU_FOLDER "/%s", pmus[i]);
        HT_AUTO_FREE char *served = ht_machine_text(machine, HT_PMU_FOLDER "/%s/cpus", pmus[i]);
        fprintf(out, ",%s", served ?: "");
        for (size_t k = 0; k < arrlenu(files); k++)
            if (ht_starts_with(files[k], "cpu") && ht_parse_number(files[k] + strlen("cpu"), &cpu))
                fprintf(out, ",%s", files[k] + strlen("cpu"));
    }
    fclose(out);
    return text;
}

int *ht_machine_online(const struct ht_machine *machine)
{
    HT_AUTO_FREE char *text =
        ht_machine_text(machine, "/sys/devices/system/cpu/online") ?: cpus_of_pmus(machine);

    return ht_cpus_parse(text) ?: ht_cpus_parse("0");
}

char *ht_machine_cpuinfo(const struct ht_machine *machine, const char *field)
{
    HT_AUTO_FREE char *path = ht_machine_path(machine, "/proc/cpuinfo");
    /* This host's CPU says nothing of the machine that a copy of /sys came from. */
    const bool unknown = ht_machine_is_copy(machine) && !machine->procfs;
    HT_AUTO(fclose) FILE *file = unknown ? NULL : fopen(path, "re");
    HT_AUTO_FREE char *line = NULL;
    size_t room = 0;

    while (file && getline(&line, &room, file) > 1) {
        char *value = line;
        if (!strcmp(ht_trim(strsep(&value, ":")), field) && value)
            return ht_copy_string(ht_trim(value));
    }
    return NULL;
}
