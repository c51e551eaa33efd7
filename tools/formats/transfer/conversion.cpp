#include "tools/formats/transfer/conversion.hpp"

#include <complex>
#include <cstring>

#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"
#include "tools/formats/base/conventions.hpp"

namespace tstore::formats {
namespace {

std::size_t part_size(DType dtype) { return item_size(dtype) / (kind_of(dtype) == DTypeKind::complex ? 2 : 1); }

bool is_marked_unsigned(const Member& member) { return text_in(member.attrs, "_Unsigned") == "true"; }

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

bool is_label(const Member& member) {
  return is_number(member.dtype) && (is_coordinate(member) || member.is_bounds || counts_dates(member.attrs));
}

bool takes_type(const Member& member, DType asked) {
  if (!is_same_sort(asked, member.dtype) || is_marked_unsigned(member)) return false;
  return !is_label(member) || asked == DType::float64 || holds_all(asked, member.dtype);
}

bool may_change_in(const Member& member, DType dtype) {
  return dtype != member.dtype && !member.is_ragged() &&
         (is_marked_unsigned(member) || (is_label(member) && !holds_all(dtype, member.dtype)));
}

void check_unchanged_in(const Member& member, DType dtype, const View& elements) {
  using Number = std::complex<double>;
  std::vector<Number> marks;
  for (const char* key : {fill_key, "missing_value"}) {
    const auto found = value_in(member.attrs, key).elements();
    if (found && is_number(found->dtype()))
      std::ranges::copy(found->copy(member.dtype, Cast::saturate).to_vector<Number>(), std::back_inserter(marks));
  }
  const View back = elements.copy(dtype).copy(member.dtype, Cast::saturate);
  const std::size_t size = item_size(member.dtype);
  const bool is_unsigned = is_marked_unsigned(member);
  for (std::size_t offset = 0; const Number value : elements.to_vector<Number>()) {
    const bool is_same = std::memcmp(elements.data() + offset, back.data() + offset, size) == 0;
    offset += size;
    if (is_unsigned && value.real() < 0)
      fail<InvalidArgument>(
          "{} is marked as _Unsigned, so {} would mean another number as {}; leave out --dtype, or allow that with "
          "--cast",
          quote(member.name), value.real(), to_string(dtype));
    if (is_same || std::isnan(value.real()) || std::ranges::count(marks, value) != 0) continue;
    fail<InvalidArgument>("{} holds {}, and {} would round its {}; leave out --dtype, or allow that with --cast",
                          quote(member.name), counts_dates(member.attrs) ? "times" : "coordinates", to_string(dtype),
                          value.real());
  }
}

void convert_marks(Attributes& attrs, DType from, DType to) {
  if (from == to || !is_number(from) || kind_of(to) != DTypeKind::floating) return;
  for (const char* key : {fill_key, "missing_value", "valid_min", "valid_max", "valid_range"}) {
    const auto marks = value_in(attrs, key).elements();
    if (!marks || !is_number(marks->dtype())) continue;
    attrs[key] = AttributeValue((kind_of(from) == DTypeKind::floating ? marks->copy(from, Cast::saturate) : *marks)
                                    .copy(to, Cast::saturate))
                     .json();
  }
}

}  // namespace tstore::formats
