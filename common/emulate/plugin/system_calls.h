/* The system calls that a kernel would leave sideband records for. */
#pragma once

#include "common/emulate/plugin/qemu_api.h"

qemu_syscall_fn ht_system_call_begins;
qemu_syscall_return_fn ht_system_call_ends;
