#include <tstore/shape.hpp>

#include "mmap/base/fail.hpp"

namespace tstore {
namespace {

std::int64_t checked_product(const Shape& shape, std::int64_t product) {
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent == ragged) fail<InvalidType>("this needs rows of one length, and shape {} is ragged", to_string(shape));
    if (extent < 0) fail<InvalidArgument>("shape {} has a negative extent", to_string(shape));
    if (extent == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(product, extent, &product)) {
      fail<InvalidArgument>("shape {} is too large: its size does not fit in 63 bits", to_string(shape));
    }
  }
  return empty ? 0 : product;
}

}  // namespace

void Shape::fail_rank() { fail<InvalidArgument>("an array has at most {} axes", max_rank); }

Shape with_first(std::int64_t extent, const Shape& shape) {
  Shape longer{extent};
  for (const std::int64_t other : shape) longer.push_back(other);
  return longer;
}

Shape with_last(Shape shape, std::int64_t extent) {
  shape.push_back(extent);
  return shape;
}

std::int64_t element_count(const Shape& shape) { return checked_product(shape, 1); }

std::int64_t byte_count(const Shape& shape, std::size_t item_size) {
  return checked_product(shape, static_cast<std::int64_t>(item_size));
}

Shape c_strides(const Shape& shape, std::size_t item_size) {
  auto stride = static_cast<std::int64_t>(item_size);
  checked_product(shape, stride);
  Shape strides = shape;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

std::string to_string(const Shape& shape) {
  std::string text = "(";
  for (const std::int64_t value : shape)
    text.append(text.size() > 1 ? ", " : "").append(value == ragged ? "None" : std::to_string(value));
  return text + (shape.size() == 1 ? ",)" : ")");
}

Slice::Positions Slice::on_axis(std::int64_t extent) const {
  if (step == 0) fail<InvalidArgument>("a slice's step cannot be 0");
  const bool forward = step > 0;
  const std::int64_t lowest = forward ? 0 : -1;
  const std::int64_t highest = lowest + extent;
  const auto resolve = [&](std::optional<std::int64_t> bound, std::int64_t absent) {
    return bound ? std::clamp(*bound < 0 ? *bound + extent : *bound, lowest, highest) : absent;
  };
  const std::int64_t first = resolve(start, forward ? lowest : highest);
  const std::int64_t distance = resolve(stop, forward ? highest : lowest) - first;
  if (forward ? distance <= 0 : distance >= 0) return {0, 1, 0};
  const std::int64_t count = (forward ? distance - 1 : distance + 1) / step + 1;
  return {first, count > 1 ? step : 1, count};
}

}  // namespace tstore
