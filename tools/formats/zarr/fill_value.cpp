#include "tools/formats/zarr/fill_value.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/beast/core/detail/base64.hpp>
#include <charconv>
#include <cmath>

namespace tstore::formats::zarr {
namespace {

namespace base64 = boost::beast::detail::base64;

constexpr const char* mask_key = "_FillValue";
constexpr std::string_view float_mark = R"({"_float":)";

/// The text of a number, of a string, or of what attribute_json marks.
std::string_view unquoted(std::string_view json) {
  if (json.starts_with(float_mark) && json.ends_with('}')) {
    json = json.substr(float_mark.size(), json.size() - float_mark.size() - 1);
    if (json.starts_with(' ')) json.remove_prefix(1);
  }
  return json.size() >= 2 && json.starts_with('"') ? json.substr(1, json.size() - 2) : json;
}

/// For doubles, this also reads "NaN", "Infinity" and "-Infinity".
template <class Number>
std::optional<Number> number_in(std::string_view text, auto... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::string double_json(double value) {
  if (std::isnan(value)) return R"("NaN")";
  if (std::isinf(value)) return value > 0 ? R"("Infinity")" : R"("-Infinity")";
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

/// The real (0) or imaginary (1) part of a complex value.
View part(const View& value, std::size_t index) {
  const DType dtype = value.dtype() == DType::complex64 ? DType::float32 : DType::float64;
  return View(
      View::Memory{.data = value.data() + index * item_size(dtype), .dtype = dtype, .writable = value.writable()});
}

std::optional<std::pair<std::string_view, std::string_view>> pair_in(std::string_view json) {
  const std::size_t comma = json.find(',');
  if (!json.starts_with('[') || comma == std::string_view::npos) return std::nullopt;
  return std::pair(json.substr(1, comma - 1), json.substr(comma + 1, json.size() - comma - 2));
}

void assign_double(const View& into, double value) {
  try {
    into.assign(value);
  } catch (const InvalidArgument&) {
    // NumPy, and so zarr-python, rounds a number that is too large to infinity.
    into.assign(std::copysign(std::numeric_limits<double>::infinity(), value));
  }
}

/// Returns false, or throws InvalidArgument, if the text is no value of the view's type.
bool parse_real(std::string_view json, const View& into) {
  const std::string_view text = unquoted(json);
  const bool is_float = kind_of(into.dtype()) == DTypeKind::floating;
  const std::size_t size = item_size(into.dtype());
  if (text.starts_with("0x")) {
    const auto bits = number_in<std::uint64_t>(text.substr(2), 16);
    if (!bits || text.size() != 2 + 2 * size) return false;
    std::memcpy(into.mutable_data(), &*bits, size);
  } else if (json == "true" || json == "false") {
    into.assign(json == "true");
  } else if (const auto whole = number_in<std::int64_t>(text); whole && !is_float) {
    into.assign(*whole);
  } else if (const auto large = number_in<std::uint64_t>(text); large && !is_float) {
    into.assign(*large);
  } else if (const auto real = number_in<double>(text)) {
    is_float ? assign_double(into, *real) : into.assign(*real);
  } else {
    return false;
  }
  return true;
}

std::string float_json(const View& value) {
  const auto number = value.item<double>();
  const std::size_t size = item_size(value.dtype());
  const View usual_nan = View(std::numeric_limits<double>::quiet_NaN()).copy(value.dtype());
  if (!std::isnan(number) || std::memcmp(value.data(), usual_nan.data(), size) == 0) return double_json(number);
  std::uint64_t bits = 0;
  std::memcpy(&bits, value.data(), size);
  return fmt::format(R"("0x{:0{}x}")", bits, 2 * size);
}

std::string from_base64(std::string_view json) {
  const std::string_view text = unquoted(json);
  if (text.size() != base64::encoded_size(sizeof(double)) || !text.ends_with('=')) return std::string(json);
  std::array<std::byte, sizeof(double) + 1> bytes{};
  const bool is_double = base64::decode(bytes.data(), text.data(), text.size()).first == sizeof(double);
  return is_double ? attribute_json(load<double>(bytes.data())) : std::string(json);
}

std::string to_base64(std::string_view json) {
  const auto number = number_in<double>(unquoted(json));
  if (!number) return std::string(json);
  std::string text(base64::encoded_size(sizeof(double)), '\0');
  base64::encode(text.data(), &*number, sizeof(double));
  return '"' + text + '"';
}

void convert_mask(Attributes& attrs, DType dtype, std::string (*convert)(std::string_view)) {
  const auto found = attrs.find(mask_key);
  if (found == attrs.end()) return;
  std::string& json = found->second;
  if (kind_of(dtype) == DTypeKind::floating) {
    json = convert(json);
  } else if (const auto parts = pair_in(json); parts && kind_of(dtype) == DTypeKind::complex) {
    const std::string_view imaginary = parts->second.substr(parts->second.starts_with(' ') ? 1 : 0);
    json = fmt::format("[{},{}]", convert(parts->first), convert(imaginary));
  }
}

}  // namespace

View parse_fill_value(std::string_view json, DType dtype) {
  if (is_time(dtype))
    return (json == "null" || json == R"("NaT")" ? View(not_a_time) : parse_fill_value(json, DType::int64)).copy(dtype);
  const View value = View::allocate(dtype, {});
  const auto parse = [&] {
    if (kind_of(dtype) != DTypeKind::complex) return parse_real(json, value);
    const auto [real, imaginary] = pair_in(json).value_or(std::pair(json, std::string_view("0")));
    return parse_real(real, part(value, 0)) && parse_real(imaginary, part(value, 1));
  };
  bool is_valid = false;
  try {
    is_valid = json == "null" || parse();
  } catch (const InvalidArgument&) {
    is_valid = false;
  }
  if (!is_valid) fail<DamagedFile>("its fill value {:.100} is not a value of {}", json, to_string(dtype));
  return value;
}

std::string fill_value_json(const View& value) {
  switch (kind_of(value.dtype())) {
    case DTypeKind::boolean: return value.item<bool>() ? "true" : "false";
    case DTypeKind::datetime:
    case DTypeKind::timedelta:
    case DTypeKind::signed_integer: return std::to_string(value.item<std::int64_t>());
    case DTypeKind::unsigned_integer: return std::to_string(value.item<std::uint64_t>());
    case DTypeKind::floating: return float_json(value);
    default: return fmt::format("[{},{}]", float_json(part(value, 0)), float_json(part(value, 1)));
  }
}

std::string attribute_json(double value) {
  return std::isfinite(value) ? double_json(value)
                              : fmt::format(R"({}"{}"}})", float_mark, std::isnan(value) ? NAN : value);
}

void add_xarray_mask(Attributes& attrs, const View& fill_value) {
  if (kind_of(fill_value.dtype()) == DTypeKind::complex) {
    attrs.try_emplace(mask_key, fmt::format("[{},{}]", attribute_json(part(fill_value, 0).item<double>()),
                                            attribute_json(part(fill_value, 1).item<double>())));
  } else if (kind_of(fill_value.dtype()) == DTypeKind::floating) {
    attrs.try_emplace(mask_key, attribute_json(fill_value.item<double>()));
  } else {
    attrs.try_emplace(mask_key, fill_value_json(fill_value));
  }
}

void decode_xarray_mask(Attributes& attrs, DType dtype) { convert_mask(attrs, dtype, from_base64); }
void encode_xarray_mask(Attributes& attrs, DType dtype) { convert_mask(attrs, dtype, to_base64); }

bool drop_unreadable_mask(Attributes& attrs) {
  const auto found = attrs.find(mask_key);
  if (found == attrs.end() || found->second.find(float_mark) == std::string::npos) return false;
  attrs.erase(found);
  return true;
}

std::string with_nan_bare(std::string json) {
  if (json.find(float_mark) == std::string::npos) return json;
  // No string can hold a mark, since its quotes are escaped.
  for (const auto& [word, bare] : {std::pair("nan", "NaN"), {"inf", "Infinity"}, {"-inf", "-Infinity"}}) {
    for (const char* space : {"", " "})
      boost::replace_all(json, fmt::format(R"({}{}"{}"}})", float_mark, space, word), bare);
  }
  return json;
}

}  // namespace tstore::formats::zarr
