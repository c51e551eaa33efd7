// What an HDF5 file holds, under the names that an import gives.
#pragma once

#include "tools/formats/format.hpp"
#include "tools/formats/hdf5/library.hpp"

namespace tstore::formats::hdf5 {

struct Catalog {
  Contents contents;
  /// Where each member's dataset is. Opening by address, unlike by name, can never lead into another file.
  std::vector<haddr_t> addresses;
};

/// A name made safe to print, for a message that adds its own quotes.
[[nodiscard]] std::string printable(std::string_view name);

/// Needs a LibraryScope.
[[nodiscard]] Catalog read_catalog(hid_t file);

}  // namespace tstore::formats::hdf5
