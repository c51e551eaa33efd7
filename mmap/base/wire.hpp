// Little-endian fields, groups and variable data, laid out as in Simple Binary Encoding.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "mmap/base/fail.hpp"

namespace tstore {

static_assert(std::endian::native == std::endian::little && sizeof(void*) == 8,
              "tstore needs a 64-bit little-endian CPU");

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

[[nodiscard]] inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
[[nodiscard]] inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <class T>
concept WireField = std::is_arithmetic_v<T> || std::is_enum_v<T>;

/// Unaligned, unchecked access to one field.
template <WireField T>
[[nodiscard]] T load(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}
template <WireField T>
void store_at(std::byte* at, T value) {
  std::memcpy(at, &value, sizeof value);
}

/// Reads in place, front to back. Throws Corrupt, naming `subject`, when the bytes run out.
class WireReader {
 public:
  WireReader(Bytes bytes, const char* subject) : rest_(bytes), subject_(subject) {}

  [[nodiscard]] Bytes rest() const { return rest_; }

  Bytes take(std::size_t size) {
    if (size > rest_.size())
      fail<Corrupt>("{} is cut short: {} bytes are needed, {} are left", subject_, size, rest_.size());
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }
  template <WireField T>
  T field() {
    return load<T>(take(sizeof(T)).data());
  }
  /// Steps over a fixed block of the length that its writer gave, so fields added later are skipped.
  WireReader block(std::size_t length) { return {take(length), subject_}; }
  /// A u32 length and that many bytes.
  std::string_view data() { return text_of(take(field<std::uint32_t>())); }

 private:
  Bytes rest_;
  const char* subject_;
};

/// Builds what WireReader reads.
class WireWriter {
 public:
  template <WireField T>
  WireWriter& field(T value) {
    return raw(std::as_bytes(std::span(&value, 1)));
  }
  WireWriter& raw(Bytes bytes) {
    bytes_.append(text_of(bytes));
    return *this;
  }
  WireWriter& data(std::string_view text) { return field(static_cast<std::uint32_t>(text.size())).raw(bytes_of(text)); }

  [[nodiscard]] Bytes bytes() const { return bytes_of(bytes_); }
  [[nodiscard]] std::string finish() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

}  // namespace tstore
