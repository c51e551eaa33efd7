// Copying tensors to the members of a file.
#pragma once

#include "tools/formats/transfer/transfer.hpp"

namespace tstore::formats {

/// What to read for one member.
struct Exported {
  Exported(Tensor opened, const TensorInfo& info, bool is_bounds, const Format& format, const ExportOptions& options);

  Tensor tensor;
  Region region;
  Member member;
  /// Set if the member is sparse.
  std::optional<CellSet> written;
  /// The size of its elements.
  std::uint64_t bytes = 0;
};

/// Gives the writer all of each, as the format wants them. It lets go of each tensor when it is done with it.
void write_members(std::vector<Exported> sources, const Format& format, Cast cast, Writer& writer, Meter& meter);

}  // namespace tstore::formats
