#include "tools/formats/transfer/conversion.hpp"

#include "mmap/base/fail.hpp"

namespace tstore::formats {
namespace {

std::size_t part_size(DType dtype) { return item_size(dtype) / (kind_of(dtype) == DTypeKind::complex ? 2 : 1); }

}  // namespace

bool is_same_sort(DType a, DType b) {
  return is_number(a) ? is_number(b) : is_string(a) ? is_string(b) : kind_of(a) == kind_of(b);
}

bool holds_all(DType wide, DType narrow) {
  using enum DTypeKind;
  if (!is_number(wide) || !is_number(narrow)) return wide == narrow || (is_same_sort(wide, narrow) && wide > narrow);
  if (wide == narrow) return true;
  if (wide == DType::float8_e8m0fnu || (wide == DType::float16 && narrow == DType::float8_e8m0fnu)) return false;
  if (narrow == DType::boolean) return true;
  const DTypeKind to = kind_of(wide);
  const DTypeKind from = kind_of(narrow);
  if (from == floating && to == complex) return part_size(wide) >= part_size(narrow);
  const bool kind_fits =
      to == from || to >= std::max(from, floating) || (to == signed_integer && from == unsigned_integer);
  return kind_fits && part_size(wide) > part_size(narrow);
}

DType common_type(DType a, DType b) {
  if (holds_all(a, b)) return a;
  if (holds_all(b, a)) return b;
  for (const DType dtype : all_dtypes) {
    if (holds_all(dtype, a) && holds_all(dtype, b)) return dtype;
  }
  const DTypeKind kind = std::max(kind_of(a), kind_of(b));
  if (kind == DTypeKind::complex) return DType::complex128;
  return kind == DTypeKind::floating ? DType::float64 : DType::int64;
}

void check_exact(const View& integers, DType dtype) {
  const auto check = [&]<class T>(T) {
    const View packed = integers.copy();
    for (const T value : packed.span<const T>()) {
      // A long double holds any 64-bit integer.
      if (static_cast<long double>(static_cast<double>(value)) == static_cast<long double>(value)) continue;
      fail<InvalidArgument>("other files make the tensor {}, which would round {}; use --dtype {} to allow that",
                            to_string(dtype), value, to_string(dtype));
    }
  };
  if (kind_of(dtype) < DTypeKind::floating || !is_number(dtype)) return;
  if (integers.dtype() == DType::int64) check(std::int64_t{});
  if (integers.dtype() == DType::uint64) check(std::uint64_t{});
}

View with_plain_bools(const View& elements) {
  if (elements.dtype() != DType::boolean) return elements;
  const View bytes(View::Memory{.data = elements.data(), .shape = elements.shape(), .strides = elements.strides()});
  return bytes.copy(DType::boolean, Cast::saturate);
}

std::optional<View> convert_fill(const std::optional<View>& fill_value, DType dtype, Cast cast) {
  if (is_string(dtype) || (is_time(dtype) && !fill_value)) return std::nullopt;
  try {
    return with_plain_bools(fill_value.value_or(View(0)).copy(dtype, cast));
  } catch (const InvalidArgument&) {
    return std::nullopt;
  }
}

}  // namespace tstore::formats
