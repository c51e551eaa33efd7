// One member of a file, as it is to lie in a tensor.
#pragma once

#include "tools/formats/transfer/recoding.hpp"

namespace tstore::formats {

struct Fitting {
  /// The member's axis for each of the tensor's. None if they are in the same order.
  Shape axes;
  std::optional<Recoding> recoding;

  [[nodiscard]] bool is_needed() const { return !axes.empty() || recoding; }
};

/// Its only member is that one, transposed and recoded. The arguments outlive it.
[[nodiscard]] std::unique_ptr<Reader> fitted(Reader& reader, std::size_t member, const Fitting& fitting);

}  // namespace tstore::formats
