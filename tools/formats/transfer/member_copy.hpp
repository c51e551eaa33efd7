// Copying one array of an open file into a region of a tensor.
#pragma once

#include "tools/formats/transfer/transfer.hpp"

namespace tstore::formats {

struct MemberCopy {
  Reader& reader;
  std::size_t index;
  /// The member is broadcast to it.
  const Region& region;
  Cast cast = Cast::checked;
  /// Whether the region has the member's shape, and holds only the tensor's fill value so far.
  bool is_fresh = false;
  /// Whether an integer that the tensor's type would round is an error.
  bool is_exact = false;
  /// Set for a label that is given another type, which must not round it.
  const Member* label = nullptr;

  /// These two return the size of the elements.
  std::uint64_t run(const Tensor& tensor, Meter& meter) const;
  /// One window of the member's group, in a region that has the member's shape.
  std::uint64_t run_window(const Tensor& tensor, const Box& of_group, Meter& meter) const;
  /// Whether the region, which has the member's shape, holds the member's values already.
  [[nodiscard]] bool matches(const Tensor& tensor, Meter& meter) const;
};

/// Throws InvalidType unless the member is of the same sort as the tensor, and ragged alike.
void check_same_sort(const TensorInfo& tensor, const Member& member);

/// Passes it on, or throws Unsupported if the options are strict.
void warn(const ImportOptions& options, const std::string& warning);
/// Warns that a part of `source` is not imported, or throws Unsupported if the options are strict.
void leave_out(const ImportOptions& options, std::string_view source, std::string_view name, std::string_view reason);

}  // namespace tstore::formats
