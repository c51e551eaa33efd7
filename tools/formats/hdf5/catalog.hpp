// What an HDF5 file holds, under the names that an import gives.
#pragma once

#include "tools/formats/base/format.hpp"
#include "tools/formats/hdf5/library.hpp"

namespace tstore::formats::hdf5 {

struct Catalog {
  struct Place {
    /// Opening by address, unlike by name, can never lead into another file.
    haddr_t address;
    /// Whether the member's axes are the dataset's in reverse.
    bool is_transposed = false;
  };
  Contents contents;
  /// One for each member.
  std::vector<Place> places;
  /// The first name of each group and dataset.
  std::map<haddr_t, std::string> names;
};

/// A name made safe to print, for a message that adds its own quotes.
[[nodiscard]] std::string printable(std::string_view name);

/// Needs a LibraryScope.
[[nodiscard]] Catalog read_catalog(hid_t file);

}  // namespace tstore::formats::hdf5
