#include <tstore/ragged_array.hpp>

#include "buffers/view/copy.hpp"
#include "mmap/base/fail.hpp"

namespace tstore {

bool is_ragged(DType dtype, const Shape& shape) { return is_string(dtype) || std::ranges::count(shape, ragged) != 0; }

Shape outer_shape(const Shape& shape) { return Shape(std::span(shape.begin(), std::ranges::find(shape, ragged))); }

Shape inner_shape(const Shape& shape) {
  return Shape(std::span(shape).subspan(std::min(outer_shape(shape).size() + 1, shape.size())));
}

RaggedArray RaggedArray::of(const std::vector<std::optional<std::string_view>>& texts) {
  RaggedBuilder builder;
  for (const auto& text : texts) builder.add_text(text);
  return builder.finish();
}

std::optional<std::string_view> RaggedArray::text(std::int64_t cell) const {
  const std::int64_t end = offsets.at(cell + 1);
  if (is_missing(cell)) return std::nullopt;
  if (values.dtype() != DType::uint8 || values.ndim() != 1 || (values.strides()[0] != 1 && values.shape()[0] > 1))
    fail<InvalidType>("texts are packed uint8, and these values are {} of shape {}", to_string(values.dtype()),
                      to_string(values.shape()));
  return text_of({values.data() + offsets.at(cell), values.data() + end});
}

std::string RaggedArray::position_of(std::int64_t cell) const {
  Shape position = shape;
  for (std::size_t axis = shape.size(); axis-- > 0; cell /= shape[axis]) position[axis] = cell % shape[axis];
  return position.size() == 1 ? std::to_string(position[0]) : to_string(position);
}

RaggedBuilder::RaggedBuilder(DType values, const Shape& inner)
    : dtype_(is_string(values) ? DType::uint8 : values), inner_(inner) {}

void RaggedBuilder::add_text(std::optional<std::string_view> text) {
  if (text && (dtype_ != DType::uint8 || !inner_.empty()))
    fail<InvalidType>("rows of {} cannot hold text", to_string(dtype_));
  const std::string_view added = text.value_or("");
  const auto* start = reinterpret_cast<const std::uint8_t*>(added.data());
  bytes_.insert(bytes_.end(), start, start + added.size());
  end_cell(std::ssize(added), !text);
}

void RaggedBuilder::add_row(const View& row, Cast cast) {
  add_values(row, cast);
  end_cell(row.shape()[0], false);
}

void RaggedBuilder::add_all(const RaggedArray& cells, Cast cast) {
  add_values(cells.values.slice(0, {cells.offsets.front(), cells.offsets.back()}), cast);
  for (std::int64_t i = 0; i < cells.size(); ++i)
    end_cell(cells.offsets[i + 1] - cells.offsets[i], cells.is_missing(i));
}

void RaggedBuilder::add_values(const View& values, Cast cast) {
  if (values.ndim() == 0 || !std::ranges::equal(std::span(values.shape()).subspan(1), inner_))
    fail<InvalidArgument>("a row has shape {}, and this has {}", to_string(with_first(ragged, inner_)),
                          to_string(values.shape()));
  if (values.size() == 0) return;
  const Bytes bytes = extent_of(values);
  const auto add = [&](Bytes packed) {
    const auto* start = reinterpret_cast<const std::uint8_t*>(packed.data());
    bytes_.insert(bytes_.end(), start, start + packed.size());
  };
  encoding_of(values) == Encoding{dtype_} && values.contiguous() ? add(bytes)
                                                                 : add(extent_of(values.copy(dtype_, cast)));
}

void RaggedBuilder::end_cell(std::int64_t length, bool is_missing) {
  if (is_missing || !missing_.empty()) {
    missing_.resize(size());
    missing_.push_back(is_missing);
  }
  offsets_.push_back(offsets_.back() + length);
}

RaggedArray RaggedBuilder::finish(const std::optional<Shape>& shape) {
  auto owner = std::make_shared<std::vector<std::uint8_t>>(std::exchange(bytes_, {}));
  const View values(View::Memory{.data = owner->data(),
                                 .dtype = dtype_,
                                 .shape = with_first(offsets_.back(), inner_),
                                 .writable = true,
                                 .owner = owner});
  return {shape.value_or(Shape{size()}), values, std::exchange(offsets_, {0}), std::exchange(missing_, {})};
}

}  // namespace tstore
