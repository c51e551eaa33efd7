#include "tools/cli/decoding.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/cli/terminal.hpp"
#include "tools/cli/values.hpp"
#include "tools/formats/base/conventions.hpp"

namespace tstore::cli {
namespace {

using Json = nlohmann::json;

/// Bounds the memory that decoding a window takes, but for the values that it returns.
constexpr std::int64_t piece_size = 1 << 20;

struct Numbers {
  std::vector<Wide> values;
  bool are_integers = true;
  std::string json;
};

/// JSON lacks NaN and infinity, which the importers and tstore.xarray write as {"_float": "inf"}.
std::optional<Wide> number_in(const Json& item) {
  if (item.is_number_unsigned()) return item.get<std::uint64_t>();
  if (item.is_number_integer()) return item.get<std::int64_t>();
  if (item.is_number()) return item.get<double>();
  const Json& word = item.contains("_float") ? item["_float"] : item;
  if (!word.is_string()) return std::nullopt;
  const auto& text = word.get_ref<const std::string&>();
  char* end = nullptr;
  const Wide value = std::strtold(text.c_str(), &end);
  return !text.empty() && end == text.c_str() + text.size() ? std::optional(value) : std::nullopt;
}

/// An attribute's number or list of numbers, of which there must be `count` if that is given.
std::optional<Numbers> find_numbers(const Attributes& attrs, const char* key, std::optional<std::size_t> count) {
  const auto found = attrs.find(key);
  if (found == attrs.end()) return std::nullopt;
  const Json json = Json::parse(AttributeValue::of_json(found->second).untyped_json());
  if (json.is_null()) return std::nullopt;
  const std::size_t size = json.is_array() ? json.size() : 1;
  Numbers numbers;
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < size; ++i) {
    const Json& item = json.is_array() ? json[i] : json;
    const auto number = number_in(item);
    if (!number) break;
    numbers.values.push_back(*number);
    numbers.are_integers = numbers.are_integers && !item.is_number_float();
    texts.push_back(item.is_number() ? item.dump() : format_element(static_cast<double>(*number), Notation::json));
  }
  if (size == 0 || numbers.values.size() != size || size != count.value_or(size)) {
    print_message(fmt::format("warning: the attribute '{}' is not applied, since it is not {}", key,
                              count == 2 ? "two numbers" : "a number"));
    return std::nullopt;
  }
  numbers.json = size == 1 ? texts[0] : fmt::format("[{}]", fmt::join(texts, ","));
  return numbers;
}

DType unsigned_type(DType dtype) {
  switch (dtype) {
    case DType::int8: return DType::uint8;
    case DType::int16: return DType::uint16;
    case DType::int32: return DType::uint32;
    case DType::int64: return DType::uint64;
    default: return dtype;
  }
}

}  // namespace

Decoding::Decoding(const Source& source, bool raw) : stored_type_(source.info.dtype) {
  if (raw || stored_type_ == DType::boolean || kind_of(stored_type_) == DTypeKind::complex) return;
  const Attributes attrs = source.tensor.attrs();
  read_packing(attrs);
  read_marks(attrs, source.info.fill_value);
  read_bounds(attrs);
}

void Decoding::read_packing(const Attributes& attrs) {
  if (const auto found = attrs.find("_Unsigned"); found != attrs.end() && unsigned_type(stored_type_) != stored_type_) {
    const Json value = Json::parse(found->second);
    wraps_ = value == "true" || value == "True" || value == true;
    if (wraps_) {
      stored_type_ = unsigned_type(stored_type_);
      packing_used_.emplace_back(found->first, "true");
    }
  }
  for (const auto& [key, factor] : {std::pair("scale_factor", &scale_), std::pair("add_offset", &offset_)}) {
    if (const auto numbers = find_numbers(attrs, key, 1)) {
      *factor = static_cast<double>(numbers->values[0]);
      packing_used_.emplace_back(key, numbers->json);
    }
  }
  is_packed_ = scale_ != 1 || offset_ != 0;
}

void Decoding::read_marks(const Attributes& attrs, const View& fill_value) {
  for (const char* key : {"_FillValue", "missing_value"}) {
    const auto numbers = find_numbers(attrs, key, std::nullopt);
    if (!numbers || std::ranges::all_of(numbers->values, [](Wide mark) { return std::isnan(mark); })) continue;
    for (const Wide mark : numbers->values) marks_.push_back(as_stored(mark));
    marks_used_.emplace_back(key, numbers->json);
  }
  const auto unset = formats::netcdf_default_fill(fill_value.dtype());
  if (!unset || attrs.contains("_FillValue")) return;
  const bool is_int64 = fill_value.dtype() == DType::int64;
  if (*unset == (is_int64 ? fill_value.item<std::int64_t>() : Wide{fill_value.to_vector<double>()[0]})) {
    marks_.push_back(as_stored(*unset));
    marks_used_.emplace_back("default_fill", format_element(fill_value, Notation::json));
  }
}

void Decoding::read_bounds(const Attributes& attrs) {
  const auto read = [&](const char* key, std::initializer_list<Wide Bounds::*> ends) {
    const auto numbers = find_numbers(attrs, key, ends.size());
    if (!numbers) return false;
    // CF wants bounds as stored, but many files give packed integers' bounds as floats, in the values' units.
    const bool is_of_values = is_packed_ && holds_integers(stored_type_) && !numbers->are_integers;
    Bounds& bounds = is_of_values ? value_bounds_ : stored_bounds_;
    for (std::size_t i = 0; const auto end : ends) {
      const Wide bound = numbers->values[i++];
      // A value that lay on such a bound has since been rounded to a step.
      const Wide slack = std::abs(scale_) * (end == &Bounds::low ? -0.5 : 0.5);
      bounds.*end = is_of_values ? bound + slack : as_stored(bound);
    }
    marks_used_.emplace_back(key, numbers->json);
    return true;
  };
  if (read("valid_range", {&Bounds::low, &Bounds::high})) return;
  read("valid_min", {&Bounds::low});
  read("valid_max", {&Bounds::high});
}

/// An attribute may have another type, so 1e20 must become the float32 that the elements hold.
Wide Decoding::as_stored(Wide number) const {
  if (wraps_ && number < 0) return number + std::ldexp(Wide{1}, static_cast<int>(8 * item_size(stored_type_)));
  if (holds_integers(stored_type_) || !std::isfinite(number)) return number;
  const Wide rounded = View(static_cast<double>(number)).copy(stored_type_, Cast::saturate).to_vector<double>()[0];
  const bool is_beyond_type = std::abs(number) > 1.1 * std::abs(rounded);
  return is_beyond_type ? number : rounded;
}

DType Decoding::dtype() const { return is_packed_ ? DType::float64 : stored_type_; }

View Decoding::add_to(Summary& summary, const View& stored, std::uint64_t times) {
  View elements(View::Memory{.data = stored.data(), .dtype = stored_type_, .shape = stored.shape()});
  if (marks_used_.empty() && !is_packed_) {
    summary.add(elements, times);
    return elements;
  }
  values_.clear();
  values_.reserve(elements.size());
  const View flat = elements.reshape({elements.size()});
  for (std::int64_t first = 0; first < flat.size(); first += piece_size) {
    const View piece = flat.slice(0, {first, first + piece_size});
    if (stored_type_ == DType::int64) {
      is_packed_ ? decode<std::int64_t, double>(piece, summary, times)
                 : decode<std::int64_t, std::int64_t>(piece, summary, times);
    } else if (stored_type_ == DType::uint64) {
      is_packed_ ? decode<std::uint64_t, double>(piece, summary, times)
                 : decode<std::uint64_t, std::uint64_t>(piece, summary, times);
    } else {
      decode<double, double>(piece, summary, times);
    }
  }
  return View(values_).reshape(stored.shape());
}

View Decoding::values_of(const View& stored) const {
  const View elements(View::Memory{.data = stored.data(), .dtype = stored_type_, .shape = stored.shape()});
  std::vector<double> values;
  const auto add = [&](const auto& numbers) {
    for (const auto number : numbers)
      values.push_back(value_of<double>(number).value_or(std::numeric_limits<double>::quiet_NaN()));
  };
  if (stored_type_ == DType::int64) {
    add(elements.span<const std::int64_t>());
  } else if (stored_type_ == DType::uint64) {
    add(elements.span<const std::uint64_t>());
  } else {
    for_each_block(elements, [&](std::int64_t, std::span<double> block) { add(block); });
  }
  return View(std::move(values)).reshape(stored.shape());
}

template <class Value, class Stored>
std::optional<Value> Decoding::value_of(Stored element) const {
  const auto exact = static_cast<Wide>(element);
  const auto value =
      is_packed_ ? static_cast<Value>(static_cast<double>(element) * scale_ + offset_) : static_cast<Value>(element);
  const bool is_missing = std::ranges::find(marks_, exact) != marks_.end() || stored_bounds_.excludes(exact) ||
                          value_bounds_.excludes(static_cast<Wide>(value));
  return is_missing ? std::nullopt : std::optional(value);
}

template <class Stored, class Value>
void Decoding::decode(const View& stored, Summary& summary, std::uint64_t times) {
  std::vector<Value> present;
  present.reserve(stored.size());
  for (const Stored element : stored.to_vector<Stored>()) {
    const auto value = value_of<Value>(element);
    values_.push_back(value ? static_cast<double>(*value) : std::numeric_limits<double>::quiet_NaN());
    if (value) present.push_back(*value);
  }
  summary.add(present, times);
  summary.add_missing((stored.size() - present.size()) * times);
}

std::string Decoding::describe(const Used& used) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : used) parts.push_back(fmt::format("{} {}", key, value));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string Decoding::json_members(const Summary& summary) const {
  const auto object = [](const Used& used) {
    std::vector<std::string> members;
    for (const auto& [key, value] : used) members.push_back(fmt::format(R"("{}":{})", key, value));
    return fmt::format("{{{}}}", fmt::join(members, ","));
  };
  return fmt::format(R"("missing_count":{},"missing_by":{},"unpacked_by":{})", summary.missing_count(),
                     object(marks_used_), object(packing_used_));
}

}  // namespace tstore::cli
