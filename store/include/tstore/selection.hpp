// Which elements a read or write touches, by NumPy's rules.
#pragma once

#include <limits>
#include <utility>
#include <variant>
#include <vector>

#include <tstore/view.hpp>

namespace tstore {

/// NumPy's `...`.
struct Ellipsis {};
/// NumPy's `None`.
struct NewAxis {};

/// An integer array of any shape. Its values may be unsorted, repeated or negative.
struct Indices {
  explicit Indices(View integers) : positions(std::move(integers)) {}
  Indices(std::initializer_list<std::int64_t> integers) : positions(View(integers).copy()) {}
  View positions;
};

/// A bool array over as many axes as it has.
struct Mask {
  View chosen;
};

/// One item between NumPy's square brackets.
struct Index : std::variant<std::int64_t, Slice, Ellipsis, NewAxis, Indices, Mask> {
  using variant::variant;
  /// An unsigned value too large for any axis stays out of range, and never wraps.
  template <std::unsigned_integral T>
  requires(sizeof(T) == sizeof(std::int64_t)) Index(T position)
      : variant(
            static_cast<std::int64_t>(std::min<std::uint64_t>(position, std::numeric_limits<std::int64_t>::max()))) {}
  /// To NumPy a bool is a Mask, not a position.
  Index(bool) = delete;
};

/// Axes that it does not mention are taken whole, so `{}` is the whole tensor. It borrows what its views borrow.
class Selection {
 public:
  Selection() = default;
  /// Index arrays broadcast against each other and pick points, as in NumPy.
  Selection(std::initializer_list<Index> items) : items_(items) {}
  explicit Selection(std::vector<Index> items) : items_(std::move(items)) {}
  explicit Selection(const Box& box);
  /// Each index array and mask acts on its own axes, as with numpy.ix_.
  [[nodiscard]] static Selection outer(std::vector<Index> items);

  [[nodiscard]] const std::vector<Index>& items() const { return items_; }
  [[nodiscard]] bool is_outer() const { return outer_; }
  /// The shape of the result on a tensor of `shape`. Throws InvalidIndex.
  [[nodiscard]] Shape result_shape(const Shape& shape) const;

 private:
  std::vector<Index> items_;
  bool outer_ = false;
};

}  // namespace tstore
