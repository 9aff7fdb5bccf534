/* AArch64's PLT stubs, register numbers and signed return addresses. */
#pragma once

#include "common/symbols/abi.h"

extern const struct ht_abi ht_arm64_abi;
