#include "tools/formats/archive/fletcher.hpp"

#include <bit>

namespace tstore::formats {

std::size_t check_fletcher32(Bytes in) {
  constexpr std::uint64_t modulus = 65535;
  constexpr std::size_t bytes_without_overflow = 1 << 20;
  if (in.size() < sizeof(std::uint32_t)) throw DamagedFile("it is too short to have its checksum");
  const std::size_t size = in.size() - sizeof(std::uint32_t);
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  for (std::size_t at = 0; at < size; low %= modulus, high %= modulus) {
    for (const std::size_t end = std::min(size, at + bytes_without_overflow); at < end; at += 2) {
      low += std::to_integer<unsigned>(in[at]) << 8 | (at + 1 < size ? std::to_integer<unsigned>(in[at + 1]) : 0);
      high += low;
    }
  }
  const auto stored_low = load<std::uint16_t>(&in[size]);
  const auto stored_high = load<std::uint16_t>(&in[size + 2]);
  // Before 1.6.3, the library summed little-endian words on little-endian machines, which swaps each sum's bytes.
  const auto matches = [&](int shift) {
    return std::rotl(stored_low, shift) % modulus == low && std::rotl(stored_high, shift) % modulus == high;
  };
  if (!matches(0) && !matches(8)) throw DamagedFile("its Fletcher-32 checksum does not match");
  return size;
}

}  // namespace tstore::formats
