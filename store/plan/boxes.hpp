// Arithmetic on boxes.
#pragma once

#include "store/plan/resolve.hpp"

namespace tstore {

[[nodiscard]] inline Box whole_of(const Shape& shape) { return {Shape::filled(shape.size(), 0), shape}; }
/// Some extent of it may be 0.
[[nodiscard]] Box overlap_of(const Box& a, const Box& b);
/// Makes `box` the least one that holds both.
void widen(std::optional<Box>& box, const Box& other);
/// A box around a selection that is not empty. It has the whole of each axis that an index array or mask is on.
[[nodiscard]] Box bounds_of(const Resolved& selection);
/// Adds a box, and joins the last ones while two make up one.
void append_joining(std::vector<Box>& boxes, const Box& box);

}  // namespace tstore
