// The instruction sets that the copy and conversion kernels are compiled for. Include it before any of Highway.
#pragma once

// SSSE3 adds little beside SSE4, and the kernels need vectors whose size is known when they are compiled.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
