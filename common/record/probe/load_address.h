/* Where a process has loaded a file, which a hardware breakpoint must know. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/error.h"

/* A path, for the caller to free, to the file of this path or base name that the process has
 * mapped, even in another root or after its deletion; or NULL. */
char *ht_mapped_file(pid_t pid, const char *name);
/* The address of the code at an offset in a file. False where it is not mapped executable. */
bool ht_load_address(pid_t pid, const char *path, uint64_t offset, uint64_t *address);

/* A child that has yet to exec is held with ptrace, and then run up to where the loader has mapped
 * that code. It stays stopped there until it is let go, which follows whatever the outcome. */
bool ht_child_hold(pid_t child, struct ht_error *err);
bool ht_child_run_to_load(pid_t child, const char *path, uint64_t offset, struct ht_error *err);
void ht_child_let_go(pid_t child);
