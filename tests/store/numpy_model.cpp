#include "tests/store/numpy_model.hpp"

namespace tstore::testing {
namespace {

using Numbers = std::vector<std::int64_t>;

/// What one item adds to the flat position, as an array of `shape`.
struct Term {
  Shape shape;
  Numbers offsets;
  bool advanced = false;
};

Numbers slice_positions(const Slice& slice, std::int64_t extent) {
  const bool up = slice.step > 0;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t absent) {
    if (!given) return absent;
    return std::clamp<std::int64_t>(*given < 0 ? *given + extent : *given, up ? 0 : -1, up ? extent : extent - 1);
  };
  const std::int64_t stop = bound(slice.stop, up ? extent : -1);
  Numbers positions;
  for (std::int64_t at = bound(slice.start, up ? 0 : extent - 1); up ? at < stop : at > stop; at += slice.step)
    positions.push_back(at);
  return positions;
}

std::vector<Term> terms_of(const Shape& shape, std::vector<Index> items) {
  std::size_t unmentioned = shape.size();
  bool has_ellipsis = false;
  for (const Index& item : items) {
    has_ellipsis |= std::holds_alternative<Ellipsis>(item);
    const bool takes_none = std::holds_alternative<Ellipsis>(item) || std::holds_alternative<NewAxis>(item);
    unmentioned -= std::holds_alternative<Mask>(item) ? std::get<Mask>(item).chosen.ndim() : !takes_none;
  }
  if (!has_ellipsis) items.emplace_back(Ellipsis{});

  Shape strides = shape;
  for (std::size_t axis = shape.size(), step = 1; axis-- > 0; step *= shape[axis])
    strides[axis] = static_cast<std::int64_t>(step);
  std::vector<Term> terms;
  std::size_t axis = 0;
  const auto on_axis = [&](const Shape& term_shape, Numbers positions, bool advanced) {
    for (std::int64_t& position : positions)
      position = (position < 0 ? position + shape[axis] : position) * strides[axis];
    terms.push_back({term_shape, positions, advanced});
    ++axis;
  };
  const auto sliced = [&](const Slice& slice) {
    const Numbers positions = slice_positions(slice, shape[axis]);
    on_axis({std::ssize(positions)}, positions, false);
  };
  for (const Index& item : items) {
    if (const auto* integer = std::get_if<std::int64_t>(&item)) on_axis({}, {*integer}, true);
    if (const auto* slice = std::get_if<Slice>(&item)) sliced(*slice);
    if (const auto* indices = std::get_if<Indices>(&item))
      on_axis(indices->positions.shape(), indices->positions.to_vector<std::int64_t>(), true);
    if (std::holds_alternative<NewAxis>(item)) terms.push_back({{1}, {0}});
    if (std::holds_alternative<Ellipsis>(item)) {
      terms.push_back({{}, {0}});
      for (std::size_t i = 0; i < unmentioned; ++i) sliced({});
    }
    if (const auto* mask = std::get_if<Mask>(&item)) {
      const Numbers flags = mask->chosen.to_vector<std::int64_t>();
      axis += mask->chosen.ndim();
      Numbers offsets;
      for (std::int64_t i = 0; i < std::ssize(flags); ++i) {
        if (flags[i] != 0) offsets.push_back(axis == 0 ? 0 : i * strides[axis - 1]);
      }
      terms.push_back({{std::ssize(offsets)}, offsets, true});
    }
  }
  return terms;
}

/// Replaces the advanced terms by their broadcast sum: in their place if they are adjacent, otherwise first.
void join_advanced(std::vector<Term>& terms) {
  std::vector<std::size_t> advanced;
  std::size_t rank = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (!terms[i].advanced) continue;
    advanced.push_back(i);
    rank = std::max(rank, terms[i].shape.size());
  }
  if (advanced.empty()) return;
  Term joined{Shape::filled(rank, 1)};
  for (const std::size_t i : advanced) {
    const Shape& shape = terms[i].shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != 1) joined.shape[rank - shape.size() + axis] = shape[axis];
    }
  }
  for (const Numbers& position : all_positions(joined.shape)) {
    joined.offsets.push_back(0);
    for (const std::size_t i : advanced) {
      const Shape& shape = terms[i].shape;
      std::int64_t flat = 0;
      for (std::size_t axis = 0; axis < shape.size(); ++axis)
        flat = flat * shape[axis] + position[rank - shape.size() + axis] % shape[axis];
      joined.offsets.back() += terms[i].offsets[flat];
    }
  }
  const bool adjacent = advanced.back() - advanced.front() + 1 == advanced.size();
  std::erase_if(terms, [](const Term& term) { return term.advanced; });
  terms.insert(terms.begin() + static_cast<std::ptrdiff_t>(adjacent ? advanced.front() : 0), joined);
}

}  // namespace

Picked pick(const Shape& shape, const Selection& selection) {
  std::vector<Term> terms = terms_of(shape, selection.items());
  if (!selection.is_outer()) join_advanced(terms);
  Picked picked{{}, {0}};
  for (const Term& term : terms) {
    for (const std::int64_t extent : term.shape) picked.shape.push_back(extent);
    Numbers sums;
    for (const std::int64_t outer : picked.positions) {
      for (const std::int64_t inner : term.offsets) sums.push_back(outer + inner);
    }
    picked.positions = sums;
  }
  return picked;
}

std::vector<Numbers> all_positions(const Shape& shape) {
  std::vector<Numbers> positions(1);
  for (const std::int64_t extent : shape) {
    std::vector<Numbers> longer;
    for (const Numbers& start : positions) {
      for (std::int64_t i = 0; i < extent; ++i) longer.emplace_back(start).push_back(i);
    }
    positions = longer;
  }
  return positions;
}

}  // namespace tstore::testing
