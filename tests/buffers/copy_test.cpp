// Block copies on every SIMD target, against a loop over single elements.
#include <numeric>
#include <random>

#include "buffers/view/copy.hpp"
#include "tests/buffers/reference.hpp"
#include "tests/support/simd_targets.hpp"

namespace tstore {
namespace {

using reference::Buffer;
using Axes = std::vector<CopyAxis>;
using List = std::vector<std::int64_t>;

constexpr std::array one_type_per_size{DType::uint8, DType::int16, DType::float32, DType::uint64, DType::complex128};

std::int64_t size_of(DType dtype) { return static_cast<std::int64_t>(item_size(dtype)); }

/// The offset of each element on one side, in the order of the loops.
List offsets_of(const Axes& axes, std::int64_t CopyAxis::*stride, List offsets = {0}) {
  for (const CopyAxis& axis : axes) {
    List finer;
    for (const std::int64_t offset : offsets) {
      for (std::int64_t i = 0; i < axis.count; ++i) finer.push_back(offset + i * axis.*stride);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

class CopyChecker {
 public:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }
  bool one_in(std::int64_t chances) { return below(chances) == 0; }

  void check(const Conversion& conversion, const Axes& axes) {
    compare(conversion, axes, {0}, {0}, [](const BlockCopy& copy, auto from, auto to) { copy.run(from, to); });
  }
  void check(DType dtype, const Axes& axes) { check({{dtype}, {dtype}}, axes); }

  void check_indexed(const Conversion& conversion, const Axes& axes, Offsets sources, Offsets destinations,
                     std::int64_t count) {
    List from_starts;
    List to_starts;
    for (std::int64_t i = 0; i < count; ++i) {
      from_starts.push_back(sources.list != nullptr ? sources.list[i] : i * sources.stride);
      to_starts.push_back(destinations.list != nullptr ? destinations.list[i] : i * destinations.stride);
    }
    compare(conversion, axes, from_starts, to_starts, [&](const BlockCopy& copy, auto from, auto to) {
      copy.run_indexed(from, sources, to, destinations, count);
    });
  }

  Conversion any_conversion() {
    const auto any_encoding = [&] { return Encoding{all_dtypes[below(all_dtypes.size())], one_in(5)}; };
    const Encoding from = any_encoding();
    // A NaN has several patterns, so bytes can be compared only where none arises.
    if (one_in(2)) return {from, {from.dtype, one_in(4) != from.swapped}};
    const bool may_be_nan = kind_of(from.dtype) == DTypeKind::floating || kind_of(from.dtype) == DTypeKind::complex;
    return {from, may_be_nan ? Encoding{one_in(2) ? DType::int8 : DType::int64, one_in(5)} : any_encoding(),
            Cast::saturate};
  }

  /// Sets one side to a packed array that is permuted, stepped, reversed and padded at random. Returns its size.
  std::int64_t lay_out(Axes& axes, std::int64_t CopyAxis::*stride, std::int64_t size) {
    std::vector<std::size_t> order(axes.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (one_in(2)) std::ranges::shuffle(order, random_);
    for (const std::size_t axis : order) {
      if (one_in(5)) size *= 2 + below(4);
      axes[axis].*stride = one_in(5) ? -size : size;
      size = size * axes[axis].count + (one_in(4) ? below(9) : 0);
    }
    return size;
  }

 private:
  /// Random memory around the elements, with the position of offset 0. Nothing follows an unguarded extent, so
  /// AddressSanitizer sees any read beyond it.
  std::pair<Buffer, std::int64_t> memory_for(const List& offsets, DType dtype, std::int64_t guard) {
    const auto [lowest, highest] = offsets.empty() ? std::ranges::minmax(List{0}) : std::ranges::minmax(offsets);
    const std::int64_t before = guard + (one_in(2) ? 0 : below(8));
    Buffer memory(before + highest - lowest + size_of(dtype) + guard);
    for (std::size_t at = 0; at < memory.size(); at += 8) {
      const std::uint64_t bits = random_();
      std::memcpy(&memory[at], &bits, std::min<std::size_t>(8, memory.size() - at));
    }
    return {std::move(memory), before - lowest};
  }

  static void copy_element(const Conversion& conversion, const std::byte* from, std::byte* to) {
    std::array<std::byte, 16> element{};
    std::copy_n(from, size_of(conversion.from.dtype), element.begin());
    if (conversion.from.swapped) reference::swap_bytes(conversion.from.dtype, element.data());
    if (const DType dtype = conversion.to.dtype; dtype != conversion.from.dtype) {
      Buffer converted;
      reference::append(converted, dtype,
                        reference::cast(reference::read(conversion.from.dtype, element.data()), dtype).saturated);
      std::ranges::copy(converted, element.begin());
    }
    if (conversion.to.swapped) reference::swap_bytes(conversion.to.dtype, element.data());
    std::copy_n(element.begin(), size_of(conversion.to.dtype), to);
  }

  template <class Run>
  void compare(const Conversion& conversion, const Axes& axes, const List& from_starts, const List& to_starts,
               const Run& run) {
    const List sources = offsets_of(axes, &CopyAxis::from_stride, from_starts);
    const List destinations = offsets_of(axes, &CopyAxis::to_stride, to_starts);
    const auto source = memory_for(sources, conversion.from.dtype, 0);
    const auto destination = memory_for(destinations, conversion.to.dtype, 64);
    const std::byte* from = source.first.data() + source.second;
    Buffer expected = destination.first;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      copy_element(conversion, from + sources[i], expected.data() + destination.second + destinations[i]);
    }
    std::string layout;
    for (const CopyAxis& axis : axes) layout += to_string(Shape{axis.count, axis.from_stride, axis.to_stride});
    INFO(to_string(conversion.from.dtype), " to ", to_string(conversion.to.dtype), " ", layout);
    for_each_simd_target([&] {
      Buffer actual = destination.first;
      run(BlockCopy(conversion, axes), from, actual.data() + destination.second);
      REQUIRE(std::memcmp(actual.data(), expected.data(), expected.size()) == 0);
    });
  }

  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed)
};

TEST_CASE_FIXTURE(CopyChecker, "rows of every width are copied, and the bytes between them are not") {
  for (std::int64_t width = 0; width < 1100; width += width < 260 ? 1 : 51) {
    check(DType::uint8, {{2, 6000, -7000}, {5, width + 3, width + 1}, {width, 1, 1}});
  }
}

TEST_CASE_FIXTURE(CopyChecker, "fills, steps and reversal work on either side at every length") {
  for (const DType dtype : one_type_per_size) {
    const std::int64_t size = size_of(dtype);
    for (std::int64_t count = 1; count < 140 / size + 3; ++count) {
      for (const std::int64_t step : {-3, -1, 0, 2, 3, 4, 5}) {
        check(dtype, {{2, 1001, 1003}, {count, step * size, size}});
        check(dtype, {{2, 1001, 1003}, {count, size, step * size}});
      }
    }
  }
}

TEST_CASE_FIXTURE(CopyChecker, "transposes are right at and around each tile size and number of channels") {
  constexpr std::array extents{2, 3, 4, 5, 8, 15, 16, 17, 32, 33, 71};
  for (const DType dtype : one_type_per_size) {
    const std::int64_t size = size_of(dtype);
    for (const std::int64_t rows : extents) {
      for (const std::int64_t columns : extents) {
        check(dtype, {{rows, size, columns * size}, {columns, rows * size, size}});
        check(dtype, {{rows, -size, columns * size + 1}, {columns, rows * size, size}});
      }
    }
  }
}

TEST_CASE_FIXTURE(CopyChecker, "conversions work on blocks larger than their buffers") {
  const Conversion conversion{{DType::int16, true}, {DType::float64}};
  check(conversion, {{20'001, 2, 8}});
  check({{DType::uint8}, {DType::float32}}, {{20'001, 1, 4}});
  check(conversion, {{3, 2, 8 * 1501}, {1501, 6, 8}});
  check(conversion, {{1501, 2, 24}, {3, 2 * 1501, 8}});
  check(conversion, {{70, 2, 8 * 150}, {150, 140, 8}});
  check(conversion, {{9, 1000, 4000}, {300, 2, 8}});
  check(conversion, {{300, 50, 100}, {9, 2, 8}});
  check(conversion, {{3000, 0, 16}});
}

TEST_CASE_FIXTURE(CopyChecker, "random layouts and conversions match the loop") {
  for (int round = 0; round < 1500; ++round) {
    Axes axes(below(5));
    for (CopyAxis& axis : axes) axis.count = one_in(50) ? 0 : 1 + below(4);
    if (!axes.empty()) axes[below(std::ssize(axes))].count = 1 + below(axes.size() < 3 ? 300 : 40);
    const Conversion conversion = any_conversion();
    lay_out(axes, &CopyAxis::from_stride, size_of(conversion.from.dtype));
    lay_out(axes, &CopyAxis::to_stride, size_of(conversion.to.dtype));
    for (CopyAxis& axis : axes) axis.from_stride *= one_in(10) ? 0 : 1;
    check(conversion, axes);
  }
}

TEST_CASE_FIXTURE(CopyChecker, "gathers and scatters match the loop, where the last of repeated destinations wins") {
  for (int round = 0; round < 400; ++round) {
    Axes axes(below(3));
    for (CopyAxis& axis : axes) axis.count = 1 + below(axes.size() == 1 ? 150 : 5);
    const Conversion conversion = any_conversion();
    const std::int64_t from_block = lay_out(axes, &CopyAxis::from_stride, size_of(conversion.from.dtype));
    const std::int64_t to_block = lay_out(axes, &CopyAxis::to_stride, size_of(conversion.to.dtype));
    const std::int64_t count = below(axes.empty() ? 1500 : 50);
    List sources(count);
    List destinations(count);
    for (std::int64_t& offset : sources) offset = below(count) * from_block;
    for (std::int64_t& offset : destinations) offset = below(count) * to_block;
    const Offsets from{one_in(3) ? nullptr : sources.data(), from_block};
    const Offsets to{one_in(2) ? nullptr : destinations.data(), to_block};
    check_indexed(conversion, axes, from, to, count);
  }
}

TEST_CASE("filled bytes are recognized until any one of them changes") {
  for (const std::string_view element : {"a", "aa", "ab", "abcd", "abcdefgh", "0123456789abcdef"}) {
    std::string expected;
    for (int i = 0; i < 37; ++i) expected += element;
    std::string text(expected.size(), '.');
    fill_with(std::as_writable_bytes(std::span(text)), bytes_of(element));
    REQUIRE(text == expected);
    CHECK(is_filled_with(bytes_of(text), bytes_of(element)));
    CHECK(is_filled_with({}, bytes_of(element)));
    for (char& byte : text) {
      ++byte;
      REQUIRE_FALSE(is_filled_with(bytes_of(text), bytes_of(element)));
      --byte;
    }
  }
}

}  // namespace
}  // namespace tstore
