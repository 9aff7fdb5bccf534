/* x86-64's PLT stubs and register numbers. */
#pragma once

#include "common/symbols/abi.h"

extern const struct ht_abi ht_x86_64_abi;
