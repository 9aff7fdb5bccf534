#include "common/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/text.h"

int ht_file_open(const char *path, struct ht_error *err)
{
    struct stat status;

    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        ht_fail(err, "%s is %s", path, S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
        errno = EINVAL;
        return -1;
    }
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        ht_fail(err, "cannot open %s: %m", path);
    return fd;
}

bool ht_file_map_fd(int fd, const char *name, struct ht_bytes *bytes, struct ht_error *err)
{
    struct stat status;

    *bytes = (struct ht_bytes){NULL, 0};
    if (fstat(fd, &status))
        return ht_fail(err, "cannot read %s: %m", name);
    if (!status.st_size)
        return true;
    const void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return ht_fail(err, "cannot map %s: %m", name);
    *bytes = (struct ht_bytes){data, (size_t)status.st_size};
    return true;
}

bool ht_file_map(const char *path, struct ht_bytes *bytes, struct ht_error *err)
{
    HT_AUTO_FD const int fd = ht_file_open(path, err);

    return fd >= 0 && ht_file_map_fd(fd, path, bytes, err);
}

static bool map_copy(int source, const char *name, struct ht_bytes *bytes, struct ht_error *err)
{
    enum {
        PIECE = 1 << 20
    };
    HT_AUTO_FD const int copy = ht_file_temporary(err);
    HT_AUTO_FREE uint8_t *piece = ht_resize(NULL, PIECE, 1);
    ssize_t got = 0;

    while (copy >= 0 && (got = TEMP_FAILURE_RETRY(read(source, piece, PIECE))) > 0)
        if (!ht_file_write(copy, "a temporary file", (struct ht_bytes){piece, (size_t)got}, err))
            return ht_fail_more(err, "set TMPDIR to a folder with room for all of %s", name);
    if (got < 0)
        return ht_fail(err, "cannot read %s: %m", name);
    return copy >= 0 && ht_file_map_fd(copy, name, bytes, err);
}

bool ht_file_map_input(const char *path, struct ht_bytes *bytes, struct ht_error *err)
{
    struct stat status;

    if (strcmp(path, "-") == 0)
        return map_copy(STDIN_FILENO, "standard input", bytes, err);
    if (stat(path, &status) || !S_ISFIFO(status.st_mode))
        return ht_file_map(path, bytes, err);

    HT_AUTO_FD const int pipe = open(path, O_RDONLY | O_CLOEXEC);
    return pipe >= 0 ? map_copy(pipe, path, bytes, err) : ht_fail(err, "cannot open %s: %m", path);
}

void ht_file_unmap(struct ht_bytes bytes)
{
    if (bytes.size)
        munmap((void *)bytes.data, bytes.size);
}

char *ht_file_read(const char *path, size_t limit, size_t *size, struct ht_error *err)
{
    HT_AUTO_FD const int fd = ht_file_open(path, err);
    HT_AUTO_FREE char *text = NULL;
    size_t used = 0;

    if (fd < 0)
        return NULL;
    for (size_t room = 0; used <= limit;) {
        if (used == room) {
            room = HT_MAX(2 * room, 4096);
            text = ht_resize(text, room + 1, 1);
        }
        const ssize_t got = TEMP_FAILURE_RETRY(read(fd, text + used, room - used));
        if (got < 0) {
            ht_fail(err, "cannot read %s: %m", path);
            return NULL;
        }
        if (!got) {
            text[used] = '\0';
            if (size)
                *size = used;
            return HT_STEAL(text);
        }
        used += (size_t)got;
    }
    ht_fail(err, "%s is larger than the limit of %zu bytes", path, limit);
    return NULL;
}

char *ht_file_read_text(const char *path, size_t limit, struct ht_error *err)
{
    static const char mark[] = "\xef\xbb\xbf";
    size_t size = 0;
    HT_AUTO_FREE char *text = ht_file_read(path, limit, &size, err);

    if (!text)
        return NULL;
    if (strlen(text) != size) {
        ht_fail(err, "%s:1: this is binary or UTF-16; save it as UTF-8 text", path);
        return NULL;
    }
    char *out = text;
    for (const char *at = text + (ht_starts_with(text, mark) ? strlen(mark) : 0); *at; at++) {
        if (*at != '\r')
            *out++ = *at;
        else if (at[1] != '\n')
            *out++ = '\n';
    }
    *out = '\0';
    return HT_STEAL(text);
}

int ht_file_temporary(struct ht_error *err)
{
    const char *folder = getenv("TMPDIR") ?: P_tmpdir;
    HT_AUTO_FREE char *path = ht_format("%s/hwtrace-XXXXXX", folder);
    const int fd = mkostemp(path, O_CLOEXEC);

    if (fd < 0)
        ht_fail(err, "cannot make a temporary file in %s: %m; set TMPDIR to another folder",
                folder);
    else
        unlink(path);
    return fd;
}

bool ht_file_write(int fd, const char *name, struct ht_bytes bytes, struct ht_error *err)
{
    while (bytes.size) {
        const ssize_t put = TEMP_FAILURE_RETRY(write(fd, bytes.data, bytes.size));
        if (put < 0)
            return ht_fail(err, "cannot write %s: %m", name);
        bytes = ht_bytes_slice(bytes, (uint64_t)put, UINT64_MAX);
    }
    return true;
}
