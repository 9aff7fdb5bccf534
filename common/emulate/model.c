#include "common/emulate/model.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/file.h"

static const struct ht_model_file common_files[] = {
    {"/sys/devices/system/cpu/online", "0-3"},
    {"/sys/devices/system/cpu/present", "0-3"},
    {"/sys/devices/system/cpu/possible", "0-3"},
    {NULL, NULL},
};
_Static_assert(HT_EMULATED_CPUS == 4, "the lists of CPUs must agree");

static bool write_file(const char *root, const struct ht_model_file *file, int cpu,
                       struct ht_error *err)
{
    HT_AUTO_FREE char *path = ht_format("%s%s", root, file->path);
    HT_AUTO_FREE char *line = ht_format("%s\n", file->text);

    for (char *at = path + strlen(root) + 1; *at; at++) {
        if (*at == '*')
            *at = (char)('0' + cpu);
        if (*at == '/') {
            *at = 0;
            mkdir(path, 0700);
            *at = '/';
        }
    }

    HT_AUTO_FD const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return ht_fail(err, "cannot create %s: %m", path);
    return ht_file_write(fd, path, (struct ht_bytes){(const uint8_t *)line, strlen(line)}, err);
}

static bool write_files(const char *root, const struct ht_model_file *files, struct ht_error *err)
{
    for (; files->path; files++)
        for (int cpu = 0; cpu < (strchr(files->path, '*') ? HT_EMULATED_CPUS : 1); cpu++)
            if (!write_file(root, files, cpu, err))
                return false;
    return true;
}

struct ht_model *ht_model_new(const struct ht_emulator *emulator, struct ht_error *err)
{
    const char *folder = getenv("TMPDIR") ?: P_tmpdir;
    HT_AUTO_FREE char *root = ht_format("%s/hwtrace-model-XXXXXX", folder);

    if (!mkdtemp(root))
        return ht_fail(err, "cannot make a folder in %s: %m; set TMPDIR", folder), NULL;

    HT_AUTO(ht_model_free) struct ht_model *model = HT_NEW(struct ht_model);
    model->sysfs = ht_format("%s/sys", root);
    model->procfs = ht_format("%s/proc", root);
    model->root = HT_STEAL(root);
    if (!write_files(model->root, common_files, err) ||
        !write_files(model->root, emulator->model, err))
        return NULL;
    return HT_STEAL(model);
}

static int remove_entry(const char *path, HT_UNUSED const struct stat *status, HT_UNUSED int type,
                        HT_UNUSED struct FTW *walk)
{
    return remove(path);
}

void ht_model_free(struct ht_model *model)
{
    enum {
        OPEN_FOLDERS = 8
    };

    nftw(model->root, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    free(model->root);
    free(model->sysfs);
    free(model->procfs);
    free(model);
}
