#include <tstore/dtype.hpp>

#include <string>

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
}};

const Traits& traits_of(DType dtype) {
  const auto row = static_cast<std::size_t>(dtype) - 1;
  if (row >= traits.size()) fail<InvalidType>("there is no type number {}", static_cast<int>(dtype));
  return traits[row];
}

}  // namespace

std::size_t item_size(DType dtype) { return traits_of(dtype).size; }

DTypeKind kind_of(DType dtype) { return traits_of(dtype).kind; }

std::string_view to_string(DType dtype) { return traits_of(dtype).name; }

DType parse_dtype(std::string_view name) {
  std::string known;
  for (const DType dtype : all_dtypes) {
    if (to_string(dtype) == name) return dtype;
    known.append(known.empty() ? "" : ", ").append(to_string(dtype));
  }
  fail<InvalidType>("unknown type '{}'; the types are {}", name, known);
}

template <DType Type, class Bits>
SmallFloat<Type, Bits>::SmallFloat(double value) {
  bool fits = true;
  bits = kernels::narrow<SmallFloat>(kernels::round_to_odd(value), fits).bits;
  // The pattern after the largest finite number is infinity or NaN.
  if (!fits) ++bits;
}

template <DType Type, class Bits>
SmallFloat<Type, Bits>::operator float() const {
  return kernels::widen(*this);
}

template struct SmallFloat<DType::float16, std::uint16_t>;
template struct SmallFloat<DType::bfloat16, std::uint16_t>;
template struct SmallFloat<DType::float8_e4m3fn, std::uint8_t>;
template struct SmallFloat<DType::float8_e5m2, std::uint8_t>;

}  // namespace tstore
