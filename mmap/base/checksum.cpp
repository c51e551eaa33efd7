#include "mmap/base/checksum.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tstore {

std::uint64_t checksum_avx2(const void* data, std::size_t size, std::uint64_t seed) noexcept;

std::uint64_t checksum(std::span<const std::byte> bytes, std::uint64_t seed) noexcept {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return checksum_avx2(bytes.data(), bytes.size(), seed);
#endif
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace tstore
