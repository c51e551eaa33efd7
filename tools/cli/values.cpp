#include "tools/cli/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <charconv>
#include <cmath>

#include "mmap/base/text.hpp"
#include "mmap/base/wire.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/interrupt.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/formats/base/cell_windows.hpp"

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

void append_time(std::string& text, std::int64_t count, DType dtype, Notation notation) {
  if (notation == Notation::python) {
    text += format_time(count, dtype);
  } else if (count == not_a_time) {
    text += "null";
  } else {
    text += kind_of(dtype) == DTypeKind::timedelta ? std::to_string(count) : '"' + format_time(count, dtype) + '"';
  }
}

std::string python_literal(std::string_view text, DType dtype) {
  std::string escaped;
  for (const char byte : text) {
    if (byte == '\\' || byte == '\'') escaped += '\\';
    escaped += dtype == DType::bytes && (byte & 0x80) != 0 ? fmt::format("\\x{:02x}", static_cast<unsigned char>(byte))
                                                           : std::string(1, byte);
  }
  return fmt::format("{}'{}'", dtype == DType::bytes ? "b" : "", escape_unprintable(escaped));
}

std::string base64_json(std::string_view bytes) {
  namespace base64 = boost::beast::detail::base64;
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return '"' + text + '"';
}

/// Only its start, if it is long.
std::string abbreviated_cell(const RaggedArray& cell, DType dtype) {
  const std::int64_t length = cell.offsets[1] - cell.offsets[0];
  std::int64_t shown = dtype == DType::text ? 60
                       : dtype == DType::bytes
                           ? 16
                           : std::max<std::int64_t>(12 * length / std::max<std::int64_t>(cell.values.size(), 1), 1);
  if (length <= shown) return format_cell(cell, 0, dtype, Notation::python);
  while (dtype == DType::text && ((*cell.text(0))[shown] & 0xC0) == 0x80) --shown;
  const std::string start = format_cell({cell.shape, cell.values, {0, shown}, {}}, 0, dtype, Notation::python);
  return is_string(dtype) ? start + "..." : start.substr(0, start.size() - 1) + ", ...]";
}

void append_element(std::string& text, const std::byte* element, DType printed, Notation notation) {
  if (is_time(printed)) return append_time(text, load<std::int64_t>(element), printed, notation);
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
    if (tensor.is_ragged()) {
      add_cells(Ragged(tensor), region, 0, {Shape::filled(shape_.size(), 0), Shape::filled(shape_.size(), 1)});
      return;
    }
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

  void add_cells(const Ragged& tensor, const formats::Region& region, std::size_t axis, Box box) {
    if (axis == shape_.size()) {
      const RaggedArray cell = tensor.read(region.select(box));
      const DType dtype = tensor.tensor().dtype();
      cells_.push_back(element_count(shape_) == 1 ? format_cell(cell, 0, dtype, Notation::python)
                                                  : abbreviated_cell(cell, dtype));
      return;
    }
    for (std::int64_t i = 0; i < shown_[axis]; ++i) {
      box.origin[axis] = i < head(axis) ? i : shape_[axis] - shown_[axis] + i;
      add_cells(tensor, region, axis + 1, box);
    }
  }

  void append_list(std::string& text, std::size_t axis, std::size_t& next_cell) const {
    if (axis == shape_.size()) {
      text += fmt::format("{:>{}}", cells_[next_cell++], cell_width_);
      return;
    }
    text += '[';
    for (std::int64_t i = 0; i < shown_[axis]; ++i) {
      if (i > 0) append_separator(text, axis, std::max(cell_width_, cells_[next_cell].size()));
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

/// Puts the brackets and commas around items that come in C order.
struct NestedLists {
  explicit NestedLists(const Shape& extents)
      : shape(extents),
        position(Shape::filled(extents.size(), 0)),
        text(element_count(extents) == 0 ? "[]" : std::string(extents.size(), '[')) {}

  void end_item() {
    std::size_t axis = shape.size();
    while (axis > 0 && ++position[axis - 1] == shape[axis - 1]) position[--axis] = 0;
    text.append(shape.size() - axis, ']');
    if (axis > 0) text.append(1, ',').append(shape.size() - axis, '[');
  }

  void print_if_long() {
    if (text.size() < output_batch_bytes) return;
    check_interrupt();
    fmt::print("{}", text);
    text.clear();
  }

  Shape shape;
  Shape position;
  std::string text;
};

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

std::string format_cell(const RaggedArray& cells, std::int64_t cell, DType dtype, Notation notation) {
  if (cells.is_missing(cell)) return notation == Notation::json ? "null" : "None";
  if (!is_string(dtype)) return format_line(cells.row(cell), notation);
  const std::string_view text = *cells.text(cell);
  if (notation == Notation::python) return python_literal(text, dtype);
  return dtype == DType::text ? json_string(text) : base64_json(text);
}

std::string format_row_of_cells(const RaggedArray& cells, std::int64_t row, DType dtype, Notation notation) {
  const Shape shape(std::span(cells.shape).subspan(1));
  const std::int64_t count = element_count(shape);
  NestedLists lists(shape);
  for (std::int64_t i = 0; i < count; ++i) {
    lists.text += format_cell(cells, row * count + i, dtype, notation);
    lists.end_item();
  }
  return lists.text;
}

bool is_abbreviated(const Shape& shape) { return shown_shape(shape) != shape; }

void print_abbreviated(const Tensor& tensor, const formats::Region& region) {
  fmt::print("{}\n", element_count(region.shape()) == 0 ? "[]" : Excerpt(tensor, region).text());
  if (is_abbreviated(region.shape())) {
    print_hint(fmt::format("these are the edges of shape {}; --json prints every value", to_string(region.shape())));
  }
}

void print_json_values(const Tensor& tensor, const formats::Region& region) {
  const DType dtype = printed_type(tensor.dtype(), Notation::json);
  NestedLists lists(region.shape());
  const auto print_cells = [&](const Box&, const RaggedArray& cells) {
    for (std::int64_t i = 0; i < cells.size(); ++i) {
      lists.text += format_cell(cells, i, dtype, Notation::json);
      lists.end_item();
      lists.print_if_long();
    }
  };
  formats::WindowBuffer buffer;
  const auto print_elements = [&](const Box& box) {
    const View window = buffer.take(dtype, box.shape);
    tensor.read_into(region.select(box), window);
    const std::size_t size = item_size(dtype);
    const std::byte* const end = window.data() + window.nbytes();
    for (const std::byte* element = window.data(); element != end; element += size) {
      append_element(lists.text, element, dtype, Notation::json);
      lists.end_item();
      lists.print_if_long();
    }
  };
  if (tensor.is_ragged()) {
    formats::for_each_cell_window(Ragged(tensor), region, print_cells);
  } else {
    region.for_each_window({.sequential = true}, formats::window_bytes / static_cast<std::int64_t>(item_size(dtype)),
                           print_elements);
  }
  fmt::print("{}", lists.text);
}

}  // namespace tstore::cli
