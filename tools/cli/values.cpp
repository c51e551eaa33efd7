#include "tools/cli/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "mmap/base/wire.hpp"
#include "tools/cli/interrupt.hpp"
#include "tools/cli/terminal.hpp"

namespace tstore::cli {
namespace {

constexpr std::int64_t abbreviate_above = 1000;
constexpr std::int64_t edge_items = 3;
/// Edges alone are many in a tensor of many axes.
constexpr std::int64_t max_shown = 10'000;
constexpr std::size_t line_width = 80;
constexpr std::size_t output_batch_bytes = 64 << 10;

/// The type that elements are read as to be printed. It holds them exactly.
DType printed_type(DType dtype, Notation notation) {
  // JSON's readers parse to float64, and would not find the shorter digits of a float32 equal to it.
  const bool is_wide = notation == Notation::json || dtype == DType::float64 || dtype == DType::complex128;
  switch (kind_of(dtype)) {
    case DTypeKind::signed_integer: return DType::int64;
    case DTypeKind::unsigned_integer: return DType::uint64;
    case DTypeKind::floating: return is_wide ? DType::float64 : DType::float32;
    case DTypeKind::complex: return is_wide ? DType::complex128 : DType::complex64;
    default: return dtype;
  }
}

template <class T>
void append_digits(std::string& text, T value) {
  std::array<char, 32> digits;
  text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

template <class T>
void append_real(std::string& text, T value, Notation notation) {
  const bool json = notation == Notation::json;
  if (std::isnan(value)) {
    text += json ? R"("NaN")" : "nan";
  } else if (std::isinf(value) && json) {
    text += value > 0 ? R"("Infinity")" : R"("-Infinity")";
  } else {
    const std::size_t start = text.size();
    fmt::format_to(std::back_inserter(text), "{}", value);
    if (text.find_first_of(".ei", start) == std::string::npos) text += ".0";
  }
}

template <class T>
void append_complex(std::string& text, const std::byte* element, Notation notation) {
  const bool json = notation == Notation::json;
  const T imaginary = load<T>(element + sizeof(T));
  if (json) text += '[';
  append_real(text, load<T>(element), notation);
  if (json || std::isnan(imaginary) || !std::signbit(imaginary)) text += json ? ',' : '+';
  append_real(text, imaginary, notation);
  text += json ? ']' : 'j';
}

void append_element(std::string& text, const std::byte* element, DType printed, Notation notation) {
  switch (printed) {
    case DType::int64: return append_digits(text, load<std::int64_t>(element));
    case DType::uint64: return append_digits(text, load<std::uint64_t>(element));
    case DType::float32: return append_real(text, load<float>(element), notation);
    case DType::float64: return append_real(text, load<double>(element), notation);
    case DType::complex64: return append_complex<float>(text, element, notation);
    case DType::complex128: return append_complex<double>(text, element, notation);
    default:
      const bool truth = *element != std::byte{0};
      text += notation == Notation::json ? (truth ? "true" : "false") : (truth ? "True" : "False");
  }
}

/// The decimal with the fewest digits that rounds to the same 16-bit float. A whole number keeps all its digits.
double shortest_decimal(const View& element) {
  const double exact = element.to_vector<double>().front();
  for (int digits = 1; std::isfinite(exact) && exact != std::trunc(exact); ++digits) {
    const std::string text = fmt::format("{:.{}g}", exact, digits);
    double decimal = 0;
    std::from_chars(text.data(), text.data() + text.size(), decimal);
    if (View(decimal).copy(element.dtype()).to_vector<double>().front() == exact) return decimal;
  }
  return exact;
}

Shape shown_shape(Shape shape) {
  if (element_count(shape) <= abbreviate_above) return shape;
  for (std::int64_t& extent : shape) extent = std::min(extent, 2 * edge_items);
  for (std::size_t axis = 0; element_count(shape) > max_shown; ++axis) shape[axis] = 1;
  return shape;
}

/// The elements at the edges of a region, and their layout in lines.
class Excerpt {
 public:
  Excerpt(const Tensor& tensor, const formats::Region& region) : shape_(region.shape()), shown_(shown_shape(shape_)) {
    const View elements = View::allocate(tensor.dtype(), shown_);
    const Box all{Shape::filled(shape_.size(), 0), shown_};
    read(tensor, region, 0, all, elements);
    const View flat = elements.reshape({elements.size()});
    for (std::int64_t i = 0; i < flat.size(); ++i) {
      cell_width_ =
          std::max(cell_width_, cells_.emplace_back(format_element(flat.take(0, i), Notation::python)).size());
    }
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    std::size_t next_cell = 0;
    append_list(text, 0, next_cell);
    return text;
  }

 private:
  /// How many of the items shown come before the gap.
  [[nodiscard]] std::int64_t head(std::size_t axis) const { return (shown_[axis] + 1) / 2; }

  void read(const Tensor& tensor, const formats::Region& region, std::size_t axis, Box box, const View& into) const {
    if (axis == shape_.size()) return tensor.read_into(region.select(box), into);
    if (shown_[axis] == shape_[axis] || shown_[axis] == 1) return read(tensor, region, axis + 1, box, into);
    box.shape[axis] = edge_items;
    read(tensor, region, axis + 1, box, into.slice(axis, {.stop = edge_items}));
    box.origin[axis] = shape_[axis] - edge_items;
    read(tensor, region, axis + 1, box, into.slice(axis, {.start = edge_items}));
  }

  void append_list(std::string& text, std::size_t axis, std::size_t& next_cell) const {
    if (axis == shape_.size()) {
      text += fmt::format("{:>{}}", cells_[next_cell++], cell_width_);
      return;
    }
    text += '[';
    for (std::int64_t i = 0; i < shown_[axis]; ++i) {
      if (i > 0) append_separator(text, axis, cell_width_);
      append_list(text, axis + 1, next_cell);
      if (shown_[axis] < shape_[axis] && i + 1 == head(axis)) {
        append_separator(text, axis, 3);
        text += "...";
      }
    }
    text += ']';
  }

  void append_separator(std::string& text, std::size_t axis, std::size_t next_width) const {
    text += ',';
    const std::size_t inner_axes = shape_.size() - axis - 1;
    const std::size_t column = text.size() - (text.rfind('\n') + 1);
    if (inner_axes == 0 && column + 1 + next_width + shape_.size() <= line_width) {
      text += ' ';
    } else {
      text.append(inner_axes > 1 ? 2 : 1, '\n').append(axis + 1, ' ');
    }
  }

  Shape shape_;
  Shape shown_;
  std::vector<std::string> cells_;
  std::size_t cell_width_ = 0;
};

/// Steps to the next position in C order, and returns the number of lists that have ended.
std::size_t advance(Shape& position, const Shape& shape) {
  std::size_t axis = shape.size();
  while (axis > 0 && ++position[axis - 1] == shape[axis - 1]) position[--axis] = 0;
  return shape.size() - axis;
}

}  // namespace

std::string format_element(const View& element, Notation notation) {
  const DType dtype = element.dtype();
  const bool is_shortened = notation == Notation::python && (dtype == DType::float16 || dtype == DType::bfloat16);
  const View wide = is_shortened ? View(shortest_decimal(element)) : element.copy(printed_type(dtype, notation));
  std::string text;
  append_element(text, wide.data(), wide.dtype(), notation);
  return text;
}

std::string format_line(const View& elements, Notation notation) {
  if (elements.ndim() == 0) return format_element(elements, notation);
  std::string text = "[";
  for (std::int64_t i = 0; i < elements.shape()[0]; ++i)
    text.append(i == 0                       ? ""
                : notation == Notation::json ? ","
                                             : ", ")
        .append(format_line(elements.take(0, i), notation));
  return text + ']';
}

bool is_abbreviated(const Shape& shape) { return shown_shape(shape) != shape; }

void print_abbreviated(const Tensor& tensor, const formats::Region& region) {
  fmt::print("{}\n", element_count(region.shape()) == 0 ? "[]" : Excerpt(tensor, region).text());
  if (is_abbreviated(region.shape())) {
    print_hint(fmt::format("these are the edges of shape {}; --json prints every value", to_string(region.shape())));
  }
}

void print_json_values(const Tensor& tensor, const formats::Region& region) {
  const Shape& shape = region.shape();
  const DType dtype = printed_type(tensor.dtype(), Notation::json);
  const auto size = static_cast<std::int64_t>(item_size(dtype));
  std::string text = element_count(shape) == 0 ? "[]" : std::string(shape.size(), '[');
  Shape position = Shape::filled(shape.size(), 0);
  formats::WindowBuffer buffer;
  region.for_each_window({.sequential = true}, formats::window_bytes / size, [&](const Box& box) {
    const View window = buffer.take(dtype, box.shape);
    tensor.read_into(region.select(box), window);
    const std::byte* const end = window.data() + window.nbytes();
    for (const std::byte* element = window.data(); element != end; element += size) {
      append_element(text, element, dtype, Notation::json);
      const std::size_t ended = advance(position, shape);
      text.append(ended, ']');
      if (ended < shape.size()) text.append(1, ',').append(ended, '[');
      if (text.size() < output_batch_bytes) continue;
      check_interrupt();
      fmt::print("{}", text);
      text.clear();
    }
  });
  fmt::print("{}", text);
}

}  // namespace tstore::cli
