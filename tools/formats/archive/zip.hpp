// Reading zip archives, for the formats that are one.
#pragma once

#include "tools/formats/base/byte_source.hpp"

struct zip;

namespace tstore::formats {

/// Given the first bytes of a file.
[[nodiscard]] bool has_zip_magic(std::string_view start);

class ZipArchive {
 public:
  struct Entry {
    std::string name;
    /// Unpacked.
    std::uint64_t size;
    std::uint64_t index;
  };

  /// Reads the directory. Throws DamagedFile.
  explicit ZipArchive(const Path& path);

  /// The files, without the folders.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  /// The archive outlives the result. Throws Unsupported unless the entry is stored or deflated, and not encrypted.
  [[nodiscard]] std::unique_ptr<ByteSource> open(const Entry& entry) const;

 private:
  std::uint64_t file_size_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::vector<Entry> entries_;
};

}  // namespace tstore::formats
