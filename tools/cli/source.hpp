// The slice of a tensor that a command reads.
#pragma once

#include "tools/cli/command.hpp"
#include "tools/formats/base/region.hpp"

namespace tstore::cli {

/// As of one generation, unless the tensor changes in place.
struct Source {
  explicit Source(const Arguments& arguments);

  /// The region's, with the axes of a ragged tensor's cells.
  [[nodiscard]] Shape shape() const;
  /// For a command that reads the whole slice. Throws Corrupt if that is all of a damaged constant mapped tensor.
  void verify_if_whole() const;
  /// Not for a ragged tensor. Visits each written element once, in no set order, and returns how many others there are,
  /// which hold the fill value. Memory is bounded. A window is in C order and has the tensor's type.
  [[nodiscard]] std::int64_t scan(const ProgressCallback& progress,
                                  FunctionRef<void(const Box&, const View&)> visit) const;
  /// Its name, shape and dtype, as members of a JSON object.
  [[nodiscard]] std::string json_members() const;

  Store store;
  Tensor tensor;
  TensorInfo info;
  formats::Region region;
};

}  // namespace tstore::cli
