#include "tools/formats/transfer/recoding.hpp"

#include <cmath>

#include "mmap/base/text.hpp"
#include "tools/formats/base/conventions.hpp"
#include "tools/formats/transfer/conversion.hpp"

namespace tstore::formats {
namespace {

constexpr std::int64_t recoded_per_batch = 1 << 14;

bool is_whole_type(DType dtype) {
  return kind_of(dtype) == DTypeKind::signed_integer || kind_of(dtype) == DTypeKind::unsigned_integer;
}
bool is_recodable(DType dtype) { return is_whole_type(dtype) || dtype == DType::float32 || dtype == DType::float64; }

/// Calls `use` with a zero of the widest type of that kind.
void with_widest(DType dtype, const auto& use) {
  if (kind_of(dtype) == DTypeKind::signed_integer) return use(std::int64_t{});
  kind_of(dtype) == DTypeKind::unsigned_integer ? use(std::uint64_t{}) : use(0.0);
}

std::vector<long double> widened(const View& numbers) {
  std::vector<long double> wide;
  with_widest(numbers.dtype(), [&]<class Number>(Number) {
    const auto values = numbers.to_vector<Number>();
    wide.assign(values.begin(), values.end());
  });
  return wide;
}

void take_from(const Attributes& stored, Attributes& given, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    given.erase(key);
    if (const auto found = stored.find(key); found != stored.end()) given.insert(*found);
  }
}

}  // namespace

Recoding::Coding::Coding(const Attributes& attrs, DType dtype)
    : is_known(text_in(attrs, "_Unsigned").empty() || text_in(attrs, "_Unsigned") == "false") {
  const auto numbers = [&](const char* key) {
    const auto elements = value_in(attrs, key).elements();
    const bool is_real = elements && is_recodable(elements->dtype());
    is_known = is_known && (is_real || !attrs.contains(key));
    return is_real ? widened(*elements) : std::vector<Wide>();
  };
  for (const auto& [key, number] : {std::pair("scale_factor", &scale), {"add_offset", &offset}}) {
    const auto found = numbers(key);
    if (found.size() == 1) *number = found[0];
    is_known = is_known && found.size() <= 1 && std::isfinite(*number) && scale != 0;
  }
  for (const char* key : {fill_key, "missing_value"}) {
    for (const Wide mark : numbers(key)) {
      if (!std::isnan(mark)) marks.push_back(dtype == DType::float32 ? static_cast<float>(mark) : mark);
    }
  }
}

void Recoding::Coding::add_implied_marks(const Attributes& attrs, DType dtype, const std::optional<View>& fill_value) {
  if (dtype == DType::int64 && map_times({text_in(attrs, "units")}, {text_in(attrs, "units")}))
    marks.push_back(not_a_time);
  if (attrs.contains(fill_key) || !fill_value || !is_whole_type(dtype)) return;
  if (const auto usual = netcdf_default_fill(dtype); usual && widened(*fill_value)[0] == *usual)
    marks.push_back(*usual);
}

std::optional<Recoding> Recoding::between(const TensorInfo& tensor, const Attributes& stored, Attributes& given,
                                          const Member& member) {
  const DType given_type = member.dtype;
  if (!is_recodable(tensor.dtype) || !is_recodable(given_type) || is_ragged(tensor.dtype, tensor.shape))
    return std::nullopt;
  Coding from(given, given_type);
  Coding to(stored, tensor.dtype);
  if (!from.is_known || !to.is_known) return std::nullopt;
  const auto time_of = [](const Attributes& attrs) {
    return CfTime{text_in(attrs, "units"), text_in(attrs, "calendar")};
  };
  const bool is_alike =
      text_in(given, "units") == text_in(stored, "units") && text_in(given, "calendar") == text_in(stored, "calendar");
  auto times = is_alike ? std::nullopt : map_times(time_of(given), time_of(stored));
  if (is_alike && counts_dates(stored) && !holds_all(tensor.dtype, given_type)) times = {1, 0, 1};
  // A valid range is in codes, so it would not mean the same afterwards.
  const bool has_range = given.contains("valid_range") || given.contains("valid_min") || given.contains("valid_max");
  if (has_range && ((times && !is_alike) || !from.is_packed_as(to))) return std::nullopt;

  const bool is_needed = times || !from.is_packed_as(to) || from.marks != to.marks;
  from.add_implied_marks(given, given_type, member.fill_value);
  to.add_implied_marks(stored, tensor.dtype, tensor.fill_value);
  std::string units =
      times ? fmt::format(" in {}, against {},", quote(text_in(given, "units")), quote(text_in(stored, "units"))) : ",";
  if (times) take_from(stored, given, {"units", "calendar"});
  take_from(stored, given, {"scale_factor", "add_offset", fill_key, "missing_value"});
  if (!is_needed) return std::nullopt;
  return Recoding(tensor, std::move(from), std::move(to), times, std::move(units));
}

Recoding::Recoding(const TensorInfo& tensor, Coding from, Coding to, std::optional<TimeMap> times, std::string units)
    : name_(tensor.name),
      units_(std::move(units)),
      dtype_(tensor.dtype),
      from_(std::move(from)),
      to_(std::move(to)),
      times_(times),
      least_(widened(View(-std::numeric_limits<double>::max()).copy(dtype_, Cast::saturate))[0]),
      most_(widened(View(std::numeric_limits<double>::max()).copy(dtype_, Cast::saturate))[0]) {}

View Recoding::apply(const View& codes) const {
  const View flat = codes.copy().reshape({codes.size()});
  const View result = View::uninitialized(dtype_, flat.shape());
  for (std::int64_t start = 0; start < flat.size(); start += recoded_per_batch) {
    const Slice part{start, start + recoded_per_batch};
    with_widest(dtype_, [&]<class Number>(Number) {
      const auto given = widened(flat.slice(0, part));
      std::vector<Number> converted(given.size());
      std::ranges::transform(given, converted.begin(), [&](Wide code) { return static_cast<Number>(convert(code)); });
      result.slice(0, part).assign(converted);
    });
  }
  return result.reshape(codes.shape());
}

Recoding::Wide Recoding::convert(Wide code) const {
  const bool is_whole = is_whole_type(dtype_);
  if (std::isnan(code) || std::ranges::count(from_.marks, code) != 0) {
    const Wide mark = to_.marks.empty() ? NAN : to_.marks.front();
    if (is_whole && !(mark >= least_ && mark <= most_))
      fail<InvalidArgument>(
          "its {} has missing values, and the store's has no _FillValue for them; set one with `tstore attrs`",
          quote(name_));
    return mark;
  }
  Wide value = code * from_.scale + from_.offset;
  if (times_) value = value * times_->factor + times_->shift;
  if (times_ && is_whole && std::abs(value) >= 0x1p64L) refuse(code);
  if (times_) value /= times_->divisor;
  const Wide exact = (value - to_.offset) / to_.scale;
  if (std::isinf(code) && !is_whole) return exact;
  const Wide nearest = is_whole                   ? std::nearbyint(exact)
                       : dtype_ == DType::float32 ? static_cast<float>(exact)
                                                  : static_cast<double>(exact);
  // Packing and floats round by their nature, but a date must stay what it is.
  const bool may_round = times_ ? dtype_ == DType::float64 : !is_whole || to_.is_packed();
  if (!(nearest >= least_ && nearest <= most_) || (nearest != exact && !may_round) ||
      std::ranges::count(to_.marks, nearest) != 0)
    refuse(code);
  return nearest;
}

void Recoding::refuse(Wide code) const {
  fail<InvalidArgument>(
      "its {0} has the value {1}{4} which the store's {2} cannot hold with its own units, packing and _FillValue; "
      "import "
      "the first file with --dtype float64, or widen the tensor with `tstore cp STORE {3} {3} --dtype float64 "
      "--overwrite`",
      quote(name_), static_cast<double>(code * from_.scale + from_.offset), to_string(dtype_), name_, units_);
}

}  // namespace tstore::formats
