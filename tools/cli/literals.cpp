#include "tools/cli/literals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "mmap/base/fail.hpp"
#include "tools/cli/command.hpp"
#include "tools/formats/parse/suggest.hpp"

namespace tstore::cli {
namespace {

using namespace tokens;

/// Every 64-bit integer is exact in a long double.
long double parse_wide(std::string_view text) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  if (text == "true" || text == "True") return 1;
  if (text == "false" || text == "False") return 0;
  const auto value = to_number<long double>(text);
  if (!value) fail<UsageError>("'{}' is not a number", text);
  return *value;
}

[[noreturn]] void fail_to_fit(std::string_view text, DType dtype) {
  fail<InvalidArgument>("{} cannot hold {}; --cast stores the nearest value that it can", to_string(dtype), text);
}

/// Parses straight to the precision of `dtype`, since a wider type on the way could round twice.
double parse_real(std::string_view text, DType dtype, Cast cast) {
  if (dtype == DType::float32 || dtype == DType::complex64) {
    if (const auto value = to_number<float>(text)) return *value;
  }
  if (const auto value = to_number<double>(text)) return *value;
  const long double wide = parse_wide(text);
  constexpr long double largest = std::numeric_limits<double>::max();
  if (std::abs(wide) > largest && cast == Cast::checked) fail_to_fit(text, dtype);
  return static_cast<double>(std::clamp(wide, -largest, largest));
}

View parse_for_integer(std::string_view text, DType dtype, Cast cast) {
  const long double value = parse_wide(text);
  const long double whole = std::trunc(value);
  const bool has_64_bits = whole >= -0x1p63L && whole < 0x1p64L;
  if (cast == Cast::checked && (whole != value || !has_64_bits)) fail_to_fit(text, dtype);
  if (!has_64_bits || dtype == DType::boolean) return parse_real(text, DType::float64, cast);
  return whole < 0 ? View(static_cast<std::int64_t>(whole)) : View(static_cast<std::uint64_t>(whole));
}

/// "2j" or "1.5e-3-2j", without the j.
View parse_complex(std::string_view text, DType dtype, Cast cast) {
  std::size_t sign = text.find_last_of("+-");
  if (sign != std::string_view::npos && sign > 0 && (text[sign - 1] == 'e' || text[sign - 1] == 'E')) {
    sign = text.find_last_of("+-", sign - 1);
  }
  if (sign == std::string_view::npos || sign == 0) return std::complex(0.0, parse_real(text, dtype, cast));
  return std::complex(parse_real(text.substr(0, sign), dtype, cast), parse_real(text.substr(sign), dtype, cast));
}

View parse_number(std::string_view text, DType dtype, Cast cast) {
  if (is_time(dtype)) {
    if (!unwrap(text, R"("")")) unwrap(text, "''");
    const auto count = parse_time(text, dtype);
    if (!count)
      fail<InvalidArgument>("'{}' is no value of {}, such as {}", text, to_string(dtype), format_time(1, dtype));
    return *count;
  }
  unwrap(text, "()");
  if (text.ends_with('j')) return parse_complex(text.substr(0, text.size() - 1), dtype, cast);
  const bool is_inexact = kind_of(dtype) == DTypeKind::floating || kind_of(dtype) == DTypeKind::complex;
  return is_inexact ? View(parse_real(text, dtype, cast)) : parse_for_integer(text, dtype, cast);
}

/// Goes by the first item at each depth.
Shape shape_of_lists(std::string_view text) {
  Shape shape;
  while (unwrap(text, "[]")) {
    const auto items = list_items(text);
    shape.push_back(static_cast<std::int64_t>(items.size()));
    if (items.empty()) break;
    text = items.front();
  }
  return shape;
}

void collect_numbers(std::string_view text, std::span<const std::int64_t> shape, std::vector<std::string_view>& found) {
  const bool is_list = unwrap(text, "[]");
  if (!is_list && shape.empty()) return found.push_back(text);
  const auto items = list_items(text);
  if (!is_list || shape.empty() || std::ssize(items) != shape.front()) fail<UsageError>("the lists differ in length");
  for (const std::string_view item : items) collect_numbers(item, shape.subspan(1), found);
}

}  // namespace

DType parse_type(std::string_view text) {
  std::vector<std::string> names(all_dtypes.size());
  std::ranges::transform(all_dtypes, names.begin(), [](DType dtype) { return std::string(to_string(dtype)); });
  names.insert(names.end(), {"str", "bytes", "datetime64[s]", "timedelta64[s]"});
  if (text.starts_with("datetime64[") || text.starts_with("timedelta64[")) return parse_dtype(text);
  return parse_dtype(parse_choice(text, "type", names));
}

std::string parse_choice(std::string_view text, std::string_view noun, const std::vector<std::string>& choices) {
  if (std::ranges::count(choices, text) != 0) return std::string(text);
  fail<InvalidArgument>("unknown {} '{}'; {}", noun, text,
                        suggest(text, choices, fmt::format("the {}s are {}", noun, fmt::join(choices, ", "))));
}

std::pair<double, double> parse_bounds(std::string_view text) {
  const auto parts = split(text, ',');
  const auto low = to_number<double>(parts.front());
  const auto high = to_number<double>(parts.back());
  if (parts.size() != 2 || !low || !high || !std::isfinite(*low) || !std::isfinite(*high) || *low >= *high) {
    fail<InvalidArgument>("'{}' is not a number, a comma and a greater number", text);
  }
  return {*low, *high};
}

std::int64_t parse_count(std::string_view text) {
  const std::int64_t count = parse_integer(text);
  if (count < 0) fail<InvalidArgument>("{} is negative", count);
  return count;
}

char parse_delimiter(std::string_view text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() != 1 || static_cast<unsigned char>(text[0]) > 0x7f) {
    fail<InvalidArgument>("'{}' is not one ASCII character, or tab", text);
  }
  return text[0];
}

std::vector<std::string> parse_names(std::string_view text) {
  const auto items = list_items(text);
  return {items.begin(), items.end()};
}

RaggedArray parse_cells(std::string_view text, const TensorInfo& tensor, Cast cast) {
  RaggedBuilder cells(tensor.dtype, inner_shape(tensor.shape));
  if (!is_string(tensor.dtype)) {
    const bool is_one_row = shape_of_lists(trimmed(text)).size() <= inner_shape(tensor.shape).size() + 1;
    if (!is_one_row) unwrap(text = trimmed(text), "[]");
    for (const std::string_view row : is_one_row ? std::vector{text} : list_items(text))
      row == "null" ? cells.add_text(std::nullopt) : cells.add_row(parse_values(row, tensor.dtype, cast));
    return cells.finish(is_one_row ? std::optional(Shape()) : std::nullopt);
  }
  const auto list = nlohmann::json::parse(text, nullptr, false);
  const auto is_cell = [](const nlohmann::json& item) { return item.is_string() || item.is_null(); };
  if (!list.is_array() || list.empty() || !std::all_of(list.begin(), list.end(), is_cell)) {
    cells.add_text(text);
    return cells.finish(Shape());
  }
  for (const auto& item : list) item.is_null() ? cells.add_text(std::nullopt) : cells.add_text(item.get<std::string>());
  return cells.finish();
}

View parse_values(std::string_view text, DType dtype, Cast cast) {
  text = trimmed(text);
  const Shape shape = shape_of_lists(text);
  std::vector<std::string_view> numbers;
  collect_numbers(text, shape, numbers);
  const View values = View::allocate(dtype, {std::ssize(numbers)});
  for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
    const View number = parse_number(numbers[i], dtype, cast);
    try {
      values.take(0, i).assign(number, cast);
    } catch (const InvalidArgument&) {
      fail_to_fit(numbers[i], dtype);
    }
  }
  return values.reshape(shape);
}

}  // namespace tstore::cli
