// What reading and writing ND4J's streams share: its element types, its codecs and its big-endian headers.
#pragma once

#include <algorithm>
#include <optional>

#include <tstore/dtype.hpp>

#include "mmap/base/wire.hpp"

namespace tstore::formats::nd4j {

struct Type {
  DType dtype;
  std::string_view name;
  std::int32_t ordinal;
  /// What stands for it among the flags of an array's shape information.
  std::int64_t flags;
};

inline constexpr std::int64_t sparse_flag = 2;
inline constexpr std::int64_t empty_flag = 8;
inline constexpr std::int64_t unsigned_flag = 1 << 23;

inline constexpr auto types = std::to_array<Type>({{DType::float64, "DOUBLE", 0, 1 << 14},
                                                   {DType::float32, "FLOAT", 1, 1 << 13},
                                                   {DType::float16, "HALF", 2, 1 << 12},
                                                   {DType::int64, "LONG", 3, 1 << 18},
                                                   {DType::int32, "INT", 4, 1 << 17},
                                                   {DType::int16, "SHORT", 5, 1 << 16},
                                                   {DType::uint8, "UBYTE", 6, (1 << 15) | unsigned_flag},
                                                   {DType::int8, "BYTE", 7, 1 << 15},
                                                   {DType::boolean, "BOOL", 8, 1 << 19},
                                                   {DType::bfloat16, "BFLOAT16", 11, 1 << 11},
                                                   {DType::uint16, "UINT16", 12, (1 << 16) | unsigned_flag},
                                                   {DType::uint32, "UINT32", 13, (1 << 17) | unsigned_flag},
                                                   {DType::uint64, "UINT64", 14, (1 << 18) | unsigned_flag}});
/// The type name of a compressed buffer.
inline constexpr std::string_view compressed_type = "COMPRESSED";

/// Null if ND4J lacks it.
[[nodiscard]] const Type* find_type(DType dtype);

/// A header starts with the name of an "allocation mode", which in effect is the version of its layout.
enum class HeaderVersion {
  /// Counts have 32 bits.
  int_shape,
  long_shape,
  /// Adds type flags to the shape information, and the original type to a compressed buffer.
  mixed_types,
};
inline constexpr std::string_view current_mode = "MIXED_DATA_TYPES";

/// The version of the header that `start` begins, if it begins one.
[[nodiscard]] std::optional<HeaderVersion> header_version(std::string_view start);

enum class Codec { noop, gzip, float16, float8, int16, int8, uint8 };
inline constexpr auto codec_names =
    std::to_array<std::string_view>({"NOOP", "GZIP", "FLOAT16", "FLOAT8", "INT16", "INT8", "UINT8"});

/// By its name in streams.
[[nodiscard]] std::optional<Codec> find_codec(std::string_view name);

template <WireField T>
void put_big_endian(WireWriter& wire, T value) {
  auto bytes = std::bit_cast<std::array<std::byte, sizeof(T)>>(value);
  std::ranges::reverse(bytes);
  wire.raw(bytes);
}
/// A 16-bit length and the characters.
void put_name(WireWriter& wire, std::string_view name);
/// In the current version.
void put_header(WireWriter& wire, std::int64_t count, std::string_view type_name);

}  // namespace tstore::formats::nd4j
