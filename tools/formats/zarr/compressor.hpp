// The codec of an export's chunks.
#pragma once

#include "tools/formats/zarr/blob.hpp"

namespace tstore::formats::zarr {

class Compressor {
 public:
  /// Takes FileLayout::codec. Throws InvalidArgument.
  explicit Compressor(const std::optional<std::string>& name = {});

  /// As the metadata of that version has it. Nothing for no codec.
  [[nodiscard]] std::optional<std::string> json(int version, std::size_t item_bytes) const;
  /// Threads may call it at once. With no codec, the result is `content` itself.
  [[nodiscard]] Blob encode(Bytes content, std::size_t item_bytes) const;

 private:
  std::string kind_;
  int level_ = 1;
};

}  // namespace tstore::formats::zarr
