#include <tstore/attribute_value.hpp>

#include <boost/beast/core/detail/base64.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

#include <tstore/time.hpp>

#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"

namespace tstore {
namespace {

namespace base64 = boost::beast::detail::base64;
using Json = nlohmann::json;

constexpr const char* type_mark = "_dtype";
constexpr const char* value_mark = "_value";
constexpr const char* shape_mark = "_shape";
constexpr const char* float_mark = "_float";

Json real_json(double value, bool is_float32, bool is_typed) {
  if (!std::isfinite(value)) {
    const char* word = std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
    return is_typed ? Json(word) : Json{{float_mark, word}};
  }
  if (!is_typed || !is_float32 || value == 0) return value;
  const double shortest = Json::parse(fmt::format("{}", static_cast<float>(value))).get<double>();
  return static_cast<float>(shortest) == value ? shortest : value;
}

Json::array_t leaves_json(const View& elements, bool is_typed) {
  const DType dtype = elements.dtype();
  Json::array_t leaves;
  const auto add = [&](const auto& values, const auto& convert) {
    std::ranges::transform(values, std::back_inserter(leaves), convert);
  };
  const auto real = [&](double value) {
    return real_json(value, dtype == DType::float32 || dtype == DType::complex64, is_typed);
  };
  switch (kind_of(dtype)) {
    case DTypeKind::boolean: add(elements.to_vector<bool>(), [](bool value) { return Json(value); }); break;
    case DTypeKind::signed_integer: add(elements.to_vector<std::int64_t>(), std::identity()); break;
    case DTypeKind::unsigned_integer: add(elements.to_vector<std::uint64_t>(), std::identity()); break;
    case DTypeKind::floating: add(elements.to_vector<double>(), real); break;
    case DTypeKind::complex:
      add(elements.to_vector<std::complex<double>>(), [&](std::complex<double> value) {
        return Json{{"re", real(value.real())}, {"im", real(value.imag())}};
      });
      break;
    default:
      add(elements.to_vector<std::int64_t>(), [&](std::int64_t count) {
        return kind_of(dtype) == DTypeKind::datetime || count == not_a_time ? Json(format_time(count, dtype))
                                                                            : Json(count);
      });
  }
  return leaves;
}

Json nested_json(std::span<const std::int64_t> shape, Json::array_t::iterator& next) {
  if (shape.empty()) return std::move(*next++);
  Json list = Json::array();
  for (std::int64_t i = 0; i < shape[0]; ++i) list.push_back(nested_json(shape.subspan(1), next));
  return list;
}

Json values_json(const View& elements, bool is_typed) {
  Json::array_t leaves = leaves_json(elements, is_typed);
  auto next = leaves.begin();
  return elements.size() == 0 ? Json::array() : nested_json(elements.shape(), next);
}

/// A JSON value seen as an array of any rank.
struct Leaves {
  Shape shape;
  std::vector<const Json*> values;

  /// Nothing if its lists are ragged, or too deep.
  static std::optional<Leaves> of(const Json& root) {
    Leaves leaves{.values = {&root}};
    while (!leaves.values.empty() && leaves.values[0]->is_array()) {
      const std::size_t extent = leaves.values[0]->size();
      const auto is_alike = [&](const Json& list) { return list.is_array() && list.size() == extent; };
      if (leaves.shape.size() == max_rank || !leaves.all(is_alike)) return std::nullopt;
      leaves.shape.push_back(static_cast<std::int64_t>(extent));
      for (const Json* list : std::exchange(leaves.values, {})) {
        for (const Json& value : *list) leaves.values.push_back(&value);
      }
    }
    return leaves;
  }

  template <class Test>
  [[nodiscard]] bool all(const Test& test) const {
    return std::ranges::all_of(values, [&](const Json* value) { return std::invoke(test, *value); });
  }

  /// Nothing unless `read` gives something for each.
  template <class Read>
  [[nodiscard]] std::optional<View> as(const Read& read) const {
    std::vector<typename std::invoke_result_t<Read, const Json&>::value_type> elements;
    for (const Json* value : values) {
      const auto element = read(*value);
      if (!element) return std::nullopt;
      elements.push_back(*element);
    }
    return View(std::move(elements)).reshape(shape);
  }
};

std::optional<bool> truth_in(const Json& value) {
  return value.is_boolean() ? std::optional(value.get<bool>()) : std::nullopt;
}

std::optional<std::uint64_t> uint64_in(const Json& value) {
  return value.is_number_unsigned() ? std::optional(value.get<std::uint64_t>()) : std::nullopt;
}

std::optional<std::int64_t> int64_in(const Json& value) {
  const bool fits =
      value.is_number_unsigned() ? std::in_range<std::int64_t>(value.get<std::uint64_t>()) : value.is_number_integer();
  return fits ? std::optional(value.get<std::int64_t>()) : std::nullopt;
}

std::optional<double> typed_real_in(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (value == "nan") return NAN;
  if (value == "inf" || value == "-inf") return value == "inf" ? INFINITY : -INFINITY;
  return std::nullopt;
}

std::optional<double> plain_real_in(const Json& value) {
  if (value.is_object() && value.size() == 1 && value.contains(float_mark)) return typed_real_in(value[float_mark]);
  const bool is_exact = value.is_number_float() || (value.is_number() && std::abs(value.get<double>()) < 0x1p53);
  return is_exact ? std::optional(value.get<double>()) : std::nullopt;
}

std::optional<std::complex<double>> complex_in(const Json& value) {
  if (!value.contains("re") || !value.contains("im")) return std::nullopt;
  const auto real = typed_real_in(value["re"]);
  const auto imaginary = typed_real_in(value["im"]);
  return real && imaginary ? std::optional(std::complex(*real, *imaginary)) : std::nullopt;
}

/// The parser rounds an integer beyond 64 bits to a double.
bool has_huge_integer(std::string_view numbers) {
  constexpr std::string_view punctuation = "[], \t\r\n";
  constexpr std::size_t digits_of_int64 = 19;
  for (std::size_t start = 0; start < numbers.size();) {
    const std::string_view word = numbers.substr(start, numbers.find_first_of(punctuation, start) - start);
    if (word.size() >= digits_of_int64 && word.find_first_of(".eE") == std::string_view::npos) return true;
    start += word.size() + 1;
  }
  return false;
}

bool is_typed(const Json& value) {
  return value.is_object() && value.contains(value_mark) && value.contains(type_mark) && value[type_mark].is_string();
}

std::optional<View> widest_elements(const Leaves& leaves, DType dtype) {
  switch (kind_of(dtype)) {
    case DTypeKind::boolean: return leaves.as(truth_in);
    case DTypeKind::signed_integer: return leaves.as(int64_in);
    case DTypeKind::unsigned_integer: return leaves.as(uint64_in);
    case DTypeKind::floating: return leaves.as(typed_real_in);
    case DTypeKind::complex: return leaves.as(complex_in);
    case DTypeKind::datetime:
    case DTypeKind::timedelta:
      return leaves.as([&](const Json& value) {
        return value.is_string() ? parse_time(value.get_ref<const std::string&>(), dtype) : int64_in(value);
      });
    default: return std::nullopt;
  }
}

std::optional<View> typed_elements(const Json& value) try {
  const DType dtype = parse_dtype(value[type_mark].get_ref<const std::string&>());
  auto leaves = Leaves::of(value[value_mark]);
  if (!leaves) return std::nullopt;
  if (leaves->values.empty() && value.contains(shape_mark))
    leaves->shape = Shape(value[shape_mark].get<std::vector<std::int64_t>>());
  const auto widest = widest_elements(*leaves, dtype);
  return widest ? std::optional(widest->copy(dtype)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // It is a user's own object, that happens to have those keys.
} catch (const Json::exception&) {
  return std::nullopt;
}

Json checked_text(const std::string& text) {
  if (!is_utf8(text)) fail<InvalidArgument>("the text {:.100} is not UTF-8; store it as bytes", quote(text));
  return text;
}

}  // namespace

AttributeValue::AttributeValue(const View& elements) {
  const DType dtype = elements.dtype();
  const bool is_plain =
      elements.size() > 0 && (dtype == DType::boolean || dtype == DType::int64 || dtype == DType::float64);
  Json value = values_json(elements, !is_plain);
  if (!is_plain) value = {{type_mark, to_string(dtype)}, {value_mark, std::move(value)}};
  if (elements.size() == 0) value[shape_mark] = std::vector(elements.shape().begin(), elements.shape().end());
  json_ = value.dump();
}

AttributeValue::AttributeValue(const std::string& text) : json_(checked_text(text).dump()) {}

AttributeValue AttributeValue::of_texts(const std::vector<std::string>& texts) {
  Json list = Json::array();
  for (const std::string& text : texts) list.push_back(checked_text(text));
  return of_json(list.dump());
}

AttributeValue AttributeValue::of_bytes(std::string_view bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return of_json(Json{{type_mark, "bytes"}, {value_mark, text}}.dump());
}

AttributeValue AttributeValue::of_json(std::string json) {
  AttributeValue value;
  value.json_ = std::move(json);
  return value;
}

std::optional<View> AttributeValue::elements() const {
  const Json value = Json::parse(json_, nullptr, false);
  if (is_typed(value)) return typed_elements(value);
  const auto leaves = Leaves::of(value);
  if (!leaves) return std::nullopt;
  if (auto integers = leaves->as(int64_in)) return integers;
  if (auto large = leaves->as(uint64_in)) return large;
  if (auto truths = leaves->as(truth_in)) return truths;
  return has_huge_integer(json_) ? std::nullopt : leaves->as(plain_real_in);
}

std::optional<std::string> AttributeValue::text() const {
  const Json value = Json::parse(json_, nullptr, false);
  return value.is_string() ? std::optional(value.get<std::string>()) : std::nullopt;
}

std::optional<std::vector<std::string>> AttributeValue::texts() const {
  const Json value = Json::parse(json_, nullptr, false);
  if (!value.is_array() || !std::ranges::all_of(value, &Json::is_string)) return std::nullopt;
  return value.get<std::vector<std::string>>();
}

std::optional<std::string> AttributeValue::bytes() const {
  const Json value = Json::parse(json_, nullptr, false);
  if (!is_typed(value) || value[type_mark] != "bytes" || !value[value_mark].is_string()) return std::nullopt;
  const auto& text = value[value_mark].get_ref<const std::string&>();
  std::string bytes(text.size(), '\0');
  bytes.resize(base64::decode(bytes.data(), text.data(), text.size()).first);
  return bytes;
}

std::string AttributeValue::untyped_json() const {
  if (json_.find(type_mark) == std::string::npos) return json_;
  const Json value = Json::parse(json_, nullptr, false);
  if (!is_typed(value)) return json_;
  if (const auto typed = typed_elements(value)) return values_json(*typed, false).dump();
  return bytes() ? value[value_mark].dump() : json_;
}

}  // namespace tstore
