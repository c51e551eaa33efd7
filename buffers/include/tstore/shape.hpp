// Shapes, strides and slices.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>

#include <tstore/error.hpp>

namespace tstore {

inline constexpr std::size_t max_rank = 32;
/// The extent of an axis whose length differs from row to row. See <tstore/ragged.hpp>.
inline constexpr std::int64_t ragged = INT64_MIN;

/// One number per axis: extents, strides or a position. Never allocates; more than max_rank is InvalidArgument.
class Shape {
 public:
  using value_type = std::int64_t;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> values) : Shape(std::span(values.begin(), values.size())) {}
  explicit Shape(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }
  [[nodiscard]] static Shape filled(std::size_t rank, std::int64_t value) {
    Shape shape;
    while (shape.size() < rank) shape.push_back(value);
    return shape;
  }

  [[nodiscard]] std::size_t size() const { return rank_; }
  [[nodiscard]] bool empty() const { return rank_ == 0; }
  [[nodiscard]] std::int64_t* begin() { return values_.data(); }
  [[nodiscard]] std::int64_t* end() { return begin() + rank_; }
  [[nodiscard]] const std::int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return begin() + rank_; }
  std::int64_t& operator[](std::size_t axis) { return values_[axis]; }
  std::int64_t operator[](std::size_t axis) const { return values_[axis]; }
  bool operator==(const Shape& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

  void push_back(std::int64_t value) {
    if (rank_ == max_rank) fail_rank();
    values_[rank_++] = value;
  }

 private:
  [[noreturn]] static void fail_rank();

  std::size_t rank_ = 0;
  std::array<std::int64_t, max_rank> values_{};
};

/// With one more axis at the start, or at the end.
[[nodiscard]] Shape with_first(std::int64_t extent, const Shape& shape);
[[nodiscard]] Shape with_last(Shape shape, std::int64_t extent);
/// The product of the extents. Throws InvalidArgument for a negative extent, or if the extents other than 0 overflow.
[[nodiscard]] std::int64_t element_count(const Shape& shape);
/// element_count times `item_size`, checked likewise.
[[nodiscard]] std::int64_t byte_count(const Shape& shape, std::size_t item_size);
/// The byte strides of a packed array in C order.
[[nodiscard]] Shape c_strides(const Shape& shape, std::size_t item_size);
/// As Python prints a tuple: "()", "(3,)", "(3, None)".
[[nodiscard]] std::string to_string(const Shape& shape);

/// Python's start:stop:step. Negative bounds count from the end, and bounds outside the axis are clamped.
struct Slice {
  std::optional<std::int64_t> start = std::nullopt;
  std::optional<std::int64_t> stop = std::nullopt;
  std::int64_t step = 1;

  /// The positions start, start + step, ... on one axis. With fewer than two of them, step is 1; with none, start is 0.
  struct Positions {
    std::int64_t start;
    std::int64_t step;
    std::int64_t count;
  };
  /// Throws InvalidArgument for a step of 0.
  [[nodiscard]] Positions on_axis(std::int64_t extent) const;
};

/// A rectangular part of an array.
struct Box {
  Shape origin;
  Shape shape;
};

}  // namespace tstore
