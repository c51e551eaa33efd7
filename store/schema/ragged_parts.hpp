// The two tensors that a ragged one is stored as, and the one that they stand for.
#pragma once

#include "store/schema/descriptor.hpp"

namespace tstore {

/// Both the start and the stop of a missing cell.
inline constexpr std::int64_t missing_span = -1;

struct RaggedParts {
  Descriptor spans;
  Descriptor values;
};

/// As describe_new(). The IDs are left to the caller.
[[nodiscard]] RaggedParts describe_new_ragged(std::string_view name, const CreateOptions& options);
[[nodiscard]] TensorInfo ragged_info(const Descriptor& spans, const Descriptor& values);
/// Without the last axis of the spans.
[[nodiscard]] inline Shape shape_of_cells(const Shape& spans) {
  return Shape(std::span(spans).first(spans.size() - 1));
}

/// A ragged tensor's dims as those of its spans and those of its values.
[[nodiscard]] std::pair<std::vector<std::string>, std::vector<std::string>> dims_of_parts(
    const std::vector<std::string>& dims, std::size_t outer_rank);

}  // namespace tstore
