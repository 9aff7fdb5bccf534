/* How a program is started under qemu-user. The recorder does it for the workload, and the plugin
 * whenever that calls execve. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "common/base/error.h"

/* It holds no pointer, as it lives in shared memory. */
struct ht_launch {
    char qemu[PATH_MAX];
    char plugin[3 * PATH_MAX]; /* the value of -plugin */
    char sysroot[PATH_MAX];
    char cpu[256];
    uint16_t machine; /* EM_* */
};

/* The arguments, ending in NULL, with which qemu runs `path` as execve would. A script is run by
 * its interpreter. The caller frees the one allocation, which borrows from both inputs. NULL where
 * the program is not for this machine, or its loader is missing. */
char **ht_launch_command(const struct ht_launch *launch, const char *path, char *const *arguments,
                         struct ht_error *err);
