// Applying NumPy's indexing rules to a selection and a shape.
#pragma once

#include <tstore/selection.hpp>

namespace tstore {

/// Evenly spaced positions on one axis. An integer index has no axis in the result.
struct AxisRange {
  std::size_t axis;
  Slice::Positions positions;
  std::optional<std::size_t> result_axis;
};

/// Points on some axes, which fill consecutive axes of the result.
struct PointSet {
  Shape axes;
  /// Either one array per axis, each broadcast to `shape`, or a mask over the axes.
  std::vector<View> indices;
  std::optional<View> mask;
  Shape shape;
  std::size_t result_axis = 0;
};

/// The selected elements are the product of all ranges and point sets, in which every axis appears once.
struct Resolved {
  Shape tensor_shape;
  Shape result_shape;
  std::vector<AxisRange> ranges;
  std::vector<PointSet> point_sets;
  /// A bit for each axis on which the selection would pick other elements if the axis grew.
  std::uint32_t extent_axes = 0;
};

/// Checks every index. Throws InvalidIndex, or InvalidArgument for a step of 0.
[[nodiscard]] Resolved resolve(const Selection& selection, const Shape& shape);
/// Turns each mask into one index array per axis, as numpy.nonzero does.
void expand_masks(Resolved& selection);

}  // namespace tstore
