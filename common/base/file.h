/* Reading whole files. Paths often come from a recording, so only regular files are opened. */
#pragma once

#include <unistd.h>

#include "common/base/bytes.h"
#include "common/base/memory.h"

static inline void ht_close_auto(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}
#define HT_AUTO_FD HT_AUTO(ht_close)

/* A read-only descriptor, or -1 with errno kept. A device, FIFO or folder is refused unopened. */
int ht_file_open(const char *path, struct ht_error *err);

/* Maps a whole file, read-only, until ht_file_unmap. An empty file gives no bytes. */
bool ht_file_map(const char *path, struct ht_bytes *bytes, struct ht_error *err);
bool ht_file_map_fd(int fd, const char *name, struct ht_bytes *bytes, struct ht_error *err);
/* The same for what the user names as input, which may also be "-" or a pipe. Those are copied to a
 * temporary file first. */
bool ht_file_map_input(const char *path, struct ht_bytes *bytes, struct ht_error *err);
void ht_file_unmap(struct ht_bytes bytes);

/* A file of at most `limit` bytes, terminated, for the caller to free; NULL on failure. It reads
 * to the end, so it also serves sysfs and procfs, whose files misstate their size. `size` may be
 * NULL. */
char *ht_file_read(const char *path, size_t limit, size_t *size, struct ht_error *err);

/* The same for a file that people edit: without a byte-order mark, and with every line end a \n. */
char *ht_file_read_text(const char *path, size_t limit, struct ht_error *err);

/* A nameless file under $TMPDIR, open for reading and writing, or -1. */
int ht_file_temporary(struct ht_error *err);

bool ht_file_write(int fd, const char *name, struct ht_bytes bytes, struct ht_error *err);
