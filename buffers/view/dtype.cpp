#include <tstore/dtype.hpp>

#include <string>

#include <tstore/time.hpp>

#include "buffers/kernels/cast.hpp"
#include "mmap/base/fail.hpp"

namespace tstore {
namespace {

struct Traits {
  std::string_view name;
  std::size_t size;
  DTypeKind kind;
};

using enum DTypeKind;
constexpr std::array<Traits, all_dtypes.size()> traits{{
    {"bool", 1, boolean},
    {"int8", 1, signed_integer},
    {"int16", 2, signed_integer},
    {"int32", 4, signed_integer},
    {"int64", 8, signed_integer},
    {"uint8", 1, unsigned_integer},
    {"uint16", 2, unsigned_integer},
    {"uint32", 4, unsigned_integer},
    {"uint64", 8, unsigned_integer},
    {"float16", 2, floating},
    {"bfloat16", 2, floating},
    {"float32", 4, floating},
    {"float64", 8, floating},
    {"float8_e4m3fn", 1, floating},
    {"float8_e5m2", 1, floating},
    {"complex64", 8, complex},
    {"complex128", 16, complex},
    {"float8_e8m0fnu", 1, floating},
    {"float8_e4m3fnuz", 1, floating},
    {"float8_e5m2fnuz", 1, floating},
}};
constexpr std::size_t type_numbers = 64;

/// By type number, with no name where there is no type.
const std::array<Traits, type_numbers>& all_traits() {
  constexpr std::array<std::string_view, time_unit_count> symbols{"Y",  "M",  "W",  "D",  "h",  "m", "s",
                                                                  "ms", "us", "ns", "ps", "fs", "as"};
  static std::array<std::array<char, 16>, type_numbers> names{};
  static const auto table = [&] {
    std::array<Traits, type_numbers> all{};
    std::ranges::copy(traits, all.begin() + 1);
    all[static_cast<std::size_t>(DType::text)] = {"str", 0, text};
    all[static_cast<std::size_t>(DType::bytes)] = {"bytes", 0, bytes};
    const auto add = [&](DType time, std::string_view family, DTypeKind kind) {
      char* name = names[static_cast<std::size_t>(time)].data();
      char* end =
          std::ranges::copy(fmt::format("{}[{}]", family, symbols[static_cast<std::size_t>(unit_of(time))]), name).out;
      all[static_cast<std::size_t>(time)] = {{name, end}, sizeof(std::int64_t), kind};
    };
    for (int unit = 0; unit < time_unit_count; ++unit) {
      add(datetime64(static_cast<TimeUnit>(unit)), "datetime64", datetime);
      add(timedelta64(static_cast<TimeUnit>(unit)), "timedelta64", timedelta);
    }
    return all;
  }();
  return table;
}

const Traits& traits_of(DType dtype) {
  const auto row = static_cast<std::size_t>(dtype) - 1;
  if (row < traits.size()) return traits[row];
  if (row + 1 >= type_numbers || all_traits()[row + 1].name.empty())
    fail<InvalidType>("there is no type number {}", static_cast<int>(dtype));
  return all_traits()[row + 1];
}

}  // namespace

std::size_t item_size(DType dtype) {
  if (is_string(dtype)) fail<InvalidType>("this needs elements of one size, and {} has any length", to_string(dtype));
  return traits_of(dtype).size;
}

DTypeKind kind_of(DType dtype) { return traits_of(dtype).kind; }

std::string_view to_string(DType dtype) { return traits_of(dtype).name; }

bool is_element_type(DType dtype) {
  return static_cast<std::size_t>(dtype) < type_numbers && all_traits()[static_cast<std::size_t>(dtype)].size != 0;
}

std::string numpy_code(DType dtype) {
  const auto [name, size, kind] = traits_of(dtype);
  if (is_time(dtype)) return fmt::format("{}8{}", kind == datetime ? 'M' : 'm', name.substr(name.find('[')));
  if (is_string(dtype) || dtype == DType::bfloat16 || (kind == floating && size == 1)) return {};
  return fmt::format("{}{}", name.front(), size);
}

DType parse_dtype(std::string_view name) {
  const auto* found = std::ranges::find(all_traits(), name, &Traits::name);
  if (!name.empty() && found != all_traits().end()) return static_cast<DType>(found - all_traits().begin());
  std::string known;
  for (const Traits& number : traits) known.append(number.name).append(", ");
  fail<InvalidType>("unknown type '{}'; the types are {}str, bytes, and datetime64[s] or timedelta64[s] in any unit",
                    name, known);
}

template <DType Type, class Bits>
SmallFloat<Type, Bits>::SmallFloat(double value) {
  bool fits = true;
  bits = kernels::narrow<SmallFloat>(kernels::round_to_odd(value), fits).bits;
  if (fits) return;
  // Mostly, the pattern after the largest finite number is infinity or NaN.
  bits = Type == DType::float8_e8m0fnu ? 0xFF : kernels::has_unsigned_zero(Type) ? 0x80 : bits + 1;
}

template <DType Type, class Bits>
SmallFloat<Type, Bits>::operator float() const {
  return kernels::widen(*this);
}

template struct SmallFloat<DType::float16, std::uint16_t>;
template struct SmallFloat<DType::bfloat16, std::uint16_t>;
template struct SmallFloat<DType::float8_e4m3fn, std::uint8_t>;
template struct SmallFloat<DType::float8_e5m2, std::uint8_t>;
template struct SmallFloat<DType::float8_e8m0fnu, std::uint8_t>;
template struct SmallFloat<DType::float8_e4m3fnuz, std::uint8_t>;
template struct SmallFloat<DType::float8_e5m2fnuz, std::uint8_t>;

}  // namespace tstore
