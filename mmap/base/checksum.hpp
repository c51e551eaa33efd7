// The checksum of everything that tstore stores.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tstore {

/// XXH3, 64 bits, on the widest vectors that the CPU has.
[[nodiscard]] std::uint64_t checksum(std::span<const std::byte> bytes, std::uint64_t seed = 0) noexcept;

}  // namespace tstore
