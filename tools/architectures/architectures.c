#include "tools/architectures/architectures.h"

#if __has_include("arm64/decode/arch.h")
#include "arm64/decode/arch.h"
#define ARM &ht_arm64_decode,
#else
#define ARM
#endif
#if __has_include("x86_64/decode/arch.h")
#include "x86_64/decode/arch.h"
#define X86 &ht_x86_64_decode,
#else
#define X86
#endif
#if __has_include("x86_64/abi/abi.h")
#include "arm64/abi/abi.h"
#include "x86_64/abi/abi.h"
#define ABIS &ht_arm64_abi, &ht_x86_64_abi,
#else
#define ABIS
#endif

const struct ht_decode_arch *const known_architectures[] = {ARM X86 NULL};
const struct ht_abi *const known_abis[] = {ABIS NULL};
