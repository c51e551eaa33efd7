// XXH3 compiled with AVX2. It uses no inline C++ function, whose AVX2 copy the linker might pick for other callers.
#include <cstddef>
#include <cstdint>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tstore {

std::uint64_t checksum_avx2(const void* data, std::size_t size, std::uint64_t seed) noexcept {
  return XXH3_64bits_withSeed(data, size, seed);
}

}  // namespace tstore
