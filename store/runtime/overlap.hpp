// Making a call whose inputs share memory with its output behave as if they had been copied first.
#pragma once

#include "store/plan/resolve.hpp"
#include "store/runtime/connection.hpp"

namespace tstore {

/// Memory for a temporary copy, backed by a nameless file in the store's folder if it is large.
[[nodiscard]] View spare_memory(const Connection& connection, DType dtype, const Shape& shape);

/// `view` itself, or a copy if it shares bytes with `target`.
[[nodiscard]] View apart_from(Bytes target, const View& view, const Connection& connection);

[[nodiscard]] bool indices_overlap(const Selection& selection, Bytes target);

/// Applies apart_from to each index array and mask.
void detach_indices(Resolved& selection, Bytes target, const Connection& connection);

}  // namespace tstore
