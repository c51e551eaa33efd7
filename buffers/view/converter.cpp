#include "buffers/view/converter.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "buffers/view/time_units.hpp"
#include "mmap/base/fail.hpp"
#include "mmap/base/wire.hpp"

namespace tstore {
namespace {

constexpr std::int64_t largest_item = sizeof(std::complex<double>);
// A chain takes this many elements at a time, so that what lies between its steps stays in the first-level cache.
constexpr std::int64_t piece_count = 512;

template <class T>
T read_as(Encoding encoding, const std::byte* element) {
  T value;
  auto* bytes = reinterpret_cast<std::byte*>(&value);
  const Converter converter({encoding, {dtype_of<T>}, Cast::saturate});
  if (converter.keeps_bits()) {
    std::copy_n(element, sizeof value, bytes);
  } else {
    converter.run(element, bytes, 1);
  }
  return value;
}

template <class Real>
std::string describe_float(Encoding encoding, const std::byte* element) {
  const auto value = read_as<std::complex<Real>>(encoding, element);
  if (kind_of(encoding.dtype) != DTypeKind::complex) return fmt::format("{}", value.real());
  return fmt::format("({}{:+}j)", value.real(), value.imag());
}

std::string describe(Encoding encoding, const std::byte* element) {
  const DTypeKind kind = kind_of(encoding.dtype);
  if (is_time(encoding.dtype)) return format_time(read_as<std::int64_t>(encoding, element), encoding.dtype);
  if (kind == DTypeKind::signed_integer) return std::to_string(read_as<std::int64_t>(encoding, element));
  if (kind == DTypeKind::unsigned_integer) return std::to_string(read_as<std::uint64_t>(encoding, element));
  const bool is_double = encoding.dtype == DType::float64 || encoding.dtype == DType::complex128;
  return is_double ? describe_float<double>(encoding, element) : describe_float<float>(encoding, element);
}

double largest_value(DType dtype) {
  switch (dtype) {
    case DType::boolean: return 1;
    case DType::float8_e4m3fn: return 448;
    case DType::float8_e4m3fnuz: return 240;
    case DType::float8_e5m2:
    case DType::float8_e5m2fnuz: return 57344;
    case DType::float8_e8m0fnu: return 0x1p127;
    case DType::float16: return 65504;
    case DType::bfloat16: return 0x1.fep127;
    case DType::float32:
    case DType::complex64: return std::numeric_limits<float>::max();
    case DType::float64:
    case DType::complex128: return std::numeric_limits<double>::max();
    default: {
      const int sign_bits = kind_of(dtype) == DTypeKind::signed_integer ? 1 : 0;
      return std::ldexp(1, 8 * static_cast<int>(item_size(dtype)) - sign_bits) - 1;
    }
  }
}

bool convert_times(const Conversion& conversion, const std::byte* from, std::byte* to, std::int64_t count) {
  bool fits = true;
  for (std::int64_t at = 0; at < count * std::int64_t{sizeof(std::int64_t)}; at += sizeof(std::int64_t))
    store_at(to + at, convert_time(load<std::int64_t>(from + at), conversion.from.dtype, conversion.to.dtype, fits));
  return fits;
}

/// Each kind has values that the ones before it lack: negative numbers, fractions, imaginary parts.
int generality(DType dtype) {
  using enum DTypeKind;
  constexpr std::array order{boolean, unsigned_integer, signed_integer, floating, complex};
  return static_cast<int>(std::ranges::find(order, kind_of(dtype)) - order.begin());
}

}  // namespace

Converter::Converter(const Conversion& conversion)
    : conversion_(conversion),
      from_size_(static_cast<std::int64_t>(item_size(conversion.from.dtype))),
      to_size_(static_cast<std::int64_t>(item_size(conversion.to.dtype))) {
  const auto [from, to, cast] = conversion;
  if (from == to) return;
  if (from.swapped && from_size_ > 1) steps_[step_count_++] = kernels::byte_swap_kernel(from.dtype);
  if (is_time(from.dtype) || is_time(to.dtype)) check_time_conversion(from.dtype, to.dtype);
  if (is_time(from.dtype) && is_time(to.dtype) && from.dtype != to.dtype) steps_[step_count_++] = nullptr;
  const DType goal = is_time(to.dtype) ? DType::int64 : to.dtype;
  for (DType reached = is_time(from.dtype) ? DType::int64 : from.dtype; reached != goal;) {
    const kernels::Hop hop = kernels::first_hop(reached, goal);
    steps_[step_count_++] = hop.kernel;
    reached = hop.reaches;
  }
  if (to.swapped && to_size_ > 1) steps_[step_count_++] = kernels::byte_swap_kernel(to.dtype);
}

void Converter::run(const std::byte* from, std::byte* to, std::int64_t count) const {
  const std::int64_t most = step_count_ == 1 ? 16 * piece_count : piece_count;
  for (std::int64_t done = 0; done < count; done += most) {
    const std::byte* piece = from + done * from_size_;
    const std::int64_t length = std::min(most, count - done);
    const bool all_fit = run_steps(piece, to + done * to_size_, length);
    if (!all_fit && conversion_.cast == Cast::checked) fail_on_misfit(piece, length);
  }
}

bool Converter::run_steps(const std::byte* from, std::byte* to, std::int64_t count) const {
  alignas(64) std::array<std::array<std::byte, piece_count * largest_item>, 2> between;
  bool all_fit = true;
  for (std::size_t step = 0; step < step_count_; ++step) {
    std::byte* output = step + 1 == step_count_ ? to : between[step % 2].data();
    all_fit &=
        steps_[step] != nullptr ? steps_[step](from, output, count) : convert_times(conversion_, from, output, count);
    from = output;
  }
  return all_fit;
}

void Converter::fail_on_misfit(const std::byte* from, std::int64_t count) const {
  std::array<std::byte, largest_item> ignored;
  while (--count > 0 && run_steps(from, ignored.data(), 1)) from += from_size_;
  fail<InvalidArgument>("{} cannot hold the {} value {}; ask for a cast, which would saturate it",
                        to_string(conversion_.to.dtype), to_string(conversion_.from.dtype),
                        describe(conversion_.from, from));
}

bool always_fits(DType from, DType to) {
  if (from == to) return true;
  if (is_time(from) || is_time(to)) return from == DType::int64 || to == DType::int64;
  // The first lacks zero, and the second the other's infinities.
  const bool lacks_values = to == DType::float8_e8m0fnu || (to == DType::float8_e5m2fnuz && from == DType::float8_e5m2);
  return !lacks_values && generality(from) <= generality(to) && largest_value(from) <= largest_value(to);
}

}  // namespace tstore
