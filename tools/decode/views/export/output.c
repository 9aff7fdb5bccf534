#include "tools/decode/views/export/output.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool output_open(struct output *output, const char *path, struct ht_error *err)
{
    struct stat status;

    *output = (struct output){stdout, path, NULL};
    if (!path)
        return true;

    const bool exists = lstat(path, &status) == 0;
    if (exists && S_ISREG(status.st_mode) && access(path, W_OK) != 0)
        return ht_fail(err, "cannot write %s: %m", path);
    if (!exists || S_ISREG(status.st_mode))
        output->temporary = ht_format("%s.%d.part", path, getpid());
    output->file = output->temporary ? fopen(output->temporary, "wxe") : fopen(path, "we");
    if (!output->file) {
        ht_fail(err, "cannot write %s: %m", path);
        free(HT_STEAL(output->temporary));
        return false;
    }
    if (exists && output->temporary)
        fchmod(fileno(output->file), status.st_mode & ACCESSPERMS);
    return true;
}

bool output_commit(struct output *output, struct ht_error *err)
{
    if (fflush(output->file) || ferror(output->file) ||
        (output->path && fclose(HT_STEAL(output->file))) ||
        (output->temporary && rename(output->temporary, output->path)))
        return ht_fail(err, "cannot write %s: %m", output->path ?: "the output");
    free(HT_STEAL(output->temporary));
    return true;
}

void output_discard(struct output *output)
{
    if (output->file && output->file != stdout)
        fclose(output->file);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    *output = (struct output){0};
}

void output_name(FILE *out, const char *name, const char *reserved)
{
    for (;;) {
        const size_t plain = strcspn(name, reserved);

        fwrite(name, 1, plain, out);
        if (!name[plain])
            return;
        fprintf(out, "\\x%02x", name[plain]);
        name += plain + 1;
    }
}
