// The planner: from a selection to the chunks that it touches. It depends on nothing but shapes and indices.
#pragma once

#include "store/plan/piece.hpp"
#include "store/plan/points.hpp"

namespace tstore {

/// One piece per chunk, numbered in chunk order and computed on demand. Immutable, and independent of the selection.
class Plan {
 public:
  /// Evenly spaced, ascending positions on one axis.
  struct Range {
    std::size_t axis;
    Slice::Positions positions;
    std::int64_t chunk_extent;
    std::int64_t chunk_stride;
    std::int64_t memory_stride;
  };
  using Factor = std::variant<Range, std::shared_ptr<const SortedPoints>>;

  Plan(std::size_t rank, std::vector<Factor> factors, std::int64_t memory_offset);

  [[nodiscard]] std::int64_t size() const { return size_; }
  /// The position in the grid of chunks.
  [[nodiscard]] Shape coordinates(std::int64_t number) const;
  /// The number of the piece in the chunk at `coordinates`, if there is one.
  [[nodiscard]] std::optional<std::int64_t> find(const Shape& coordinates) const;
  [[nodiscard]] Piece piece(std::int64_t number) const;
  /// The memory that keeping it costs.
  [[nodiscard]] std::size_t footprint() const;

 private:
  template <class Visit>
  void for_each_bucket(std::int64_t number, const Visit& visit) const;

  std::size_t rank_;
  std::vector<Factor> factors_;
  std::int64_t memory_offset_;
  std::int64_t size_ = 1;
};
using PlanPointer = std::shared_ptr<const Plan>;

/// Visits plans that, in order, make up the selection. There are several only for over a million points, and none if
/// it is empty. `memory_strides` belong to a view with the result's shape.
void for_each_plan(const Resolved& selection, const Shape& chunks, std::size_t item_size, const Shape& memory_strides,
                   FunctionRef<void(const PlanPointer&)> visit);

}  // namespace tstore
