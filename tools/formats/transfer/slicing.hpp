// Which part of each tensor an export takes.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// Throws NotFound for a name in `isel` that no axis has, and InvalidArgument for a `slice` that would cut axes of
/// different names.
void check_slicing(std::span<const TensorInfo> tensors, const ExportOptions& options);
[[nodiscard]] Selection selection_for(const TensorInfo& tensor, const ExportOptions& options);
/// A coordinate that `isel` cuts to one value is no longer known by its axis, so CF's `coordinates` must list it.
/// `tensors` are those that the members come from.
void mark_scalar_coordinates(Contents& contents, std::span<const TensorInfo> tensors, const ExportOptions& options);

}  // namespace tstore::formats
