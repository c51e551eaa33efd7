// HDF5's datatypes and ours. All of these need a LibraryScope.
#pragma once

#include <bit>

#include <tstore/dtype.hpp>

#include "tools/formats/hdf5/library.hpp"

namespace tstore::formats::hdf5 {

struct ElementType {
  DType dtype;
  std::endian byte_order;
  /// Reading as this type gives elements of `dtype` in `byte_order`, with their exact values.
  Handle in_memory;
  /// Whether the file's bytes are those elements already.
  bool verbatim;
};

/// Throws Unreadable unless a DType holds every value of the type exactly.
[[nodiscard]] ElementType element_type(hid_t type);
/// The names and values of an enumeration that element_type accepts, the values in decimal.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> enum_members(hid_t type);

[[nodiscard]] std::string member_name(hid_t type, unsigned index);

/// Bytes are written as lists of uint8, since a string cannot hold a zero. An attribute of this name tells them from
/// numbers.
inline constexpr const char* bytes_mark = "tstore.bytes";

[[nodiscard]] bool has_file_type(DType dtype);
/// Little-endian, with bool, complex, dates and durations as h5py writes them.
[[nodiscard]] Handle file_type(DType dtype);
/// UTF-8 of any length.
[[nodiscard]] Handle text_type();

}  // namespace tstore::formats::hdf5
