// A remote made of any bytes, with the right checksums around them.
#pragma once

#include <tstore/tstore.hpp>

#include "mmap/base/checksum.hpp"
#include "store/replica/head.hpp"
#include "store/replica/manifest.hpp"

namespace tstore::testing {

class ForgedRemote {
 public:
  explicit ForgedRemote(const std::filesystem::path& folder) : objects(folder_of_objects(folder)) {}

  /// Stores the bytes as a pack of their own.
  Extent add(std::string_view bytes) {
    const Extent extent{{1, 0, ++packs_}, 0, static_cast<std::uint32_t>(bytes.size()), checksum(bytes_of(bytes))};
    objects->put(extent.pack.name(), bytes_of(bytes), {});
    return extent;
  }
  void publish(std::string_view manifest) {
    objects->put(head_name, bytes_of(Head{.last_number = 1, .newest = {1, add(manifest)}}.encode()), {});
  }

  const std::shared_ptr<ObjectStore> objects;

 private:
  std::uint64_t packs_ = 0;
};

/// Numbers, ragged rows and a mapped tensor, none of which has a chunk.
inline Manifest plain_manifest() {
  Manifest manifest;
  const auto add = [&](const Descriptor& tensor, bool was_mapped) {
    manifest.entries[tensor.name] = {tensor, was_mapped};
  };
  add({.name = "x", .dtype = DType::int32, .shape = {8}, .chunks = {4}, .codec = "noop"}, false);
  add({.name = "m", .dtype = DType::int32, .shape = {8}, .chunks = {4}, .codec = "noop", .constant = true}, true);
  add({.name = "r",
       .dtype = DType::int64,
       .shape = {3, 2},
       .chunks = {1, 2},
       .codec = "noop",
       .values = 1,
       .cell_type = DType::int32},
      false);
  add({.name = values_name("r"), .dtype = DType::int32, .shape = {8}, .chunks = {4}, .codec = "noop"}, false);
  return manifest;
}

}  // namespace tstore::testing
