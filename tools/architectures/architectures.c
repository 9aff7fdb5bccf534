#include "tools/architectures/architectures.h"

#include "arm64/abi/abi.h"
#include "arm64/decode/arch.h"
#include "x86_64/abi/abi.h"
#include "x86_64/decode/arch.h"

const struct ht_decode_arch *const known_architectures[] = {&ht_arm64_decode, &ht_x86_64_decode,
                                                            NULL};
const struct ht_abi *const known_abis[] = {&ht_arm64_abi, &ht_x86_64_abi, NULL};
