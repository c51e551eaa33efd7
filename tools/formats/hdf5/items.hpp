// HDF5's types that are no plain element: strings, records, arrays, lists and references. It needs a LibraryScope.
#pragma once

#include "tools/formats/base/format.hpp"
#include "tools/formats/hdf5/types.hpp"

namespace tstore::formats::hdf5 {

struct ItemType {
  /// For items, its dtype is uint8.
  ElementType element;
  /// None for a plain element.
  std::vector<Field> fields;
  std::size_t bytes;
  /// Whether the library allocates memory for parts of an item.
  bool has_pointers = false;
  /// Whether each item is the address of an object. The field then says what it is to be made: its name, as a c_string.
  bool is_reference = false;
};

/// Throws Unreadable.
[[nodiscard]] ItemType item_type(hid_t dataset);

}  // namespace tstore::formats::hdf5
