// The shuffle kernels against a byte-by-byte model.
#include "buffers/kernels/shuffle.hpp"
#include "tests/codecs/chunks.hpp"
#include "tests/support/simd_targets.hpp"

namespace tstore::test {
namespace {

/// The planes, end to end.
ByteVector model_shuffle(DType dtype, Bytes elements, Bytes base, std::size_t lag, std::size_t row) {
  const std::size_t size = item_size(dtype);
  const std::size_t word = kind_of(dtype) == DTypeKind::complex ? size / 2 : size;
  const std::uint64_t all_ones = ~std::uint64_t{0} >> (64 - 8 * word);
  ByteVector planes(elements.size());
  for (std::size_t at = 0; at < elements.size(); at += word) {
    std::uint64_t value = 0;
    std::memcpy(&value, &elements[at], word);
    if (lag > 0) {
      std::uint64_t previous = 0;
      const std::size_t back = row > 0 && at / size % row == 0 ? row : at / size < lag ? 1 : lag;
      std::memcpy(&previous, at < size ? &base[at] : &elements[at - back * size], word);
      const std::uint64_t rise = (value - previous) & all_ones;
      const std::uint64_t fall = (previous - value) & all_ones;
      value = rise <= all_ones / 2 ? 2 * rise : 2 * fall - 1;
    }
    for (std::size_t i = 0; i < word; ++i)
      planes[(at % size + i) * (elements.size() / size) + at / size] = static_cast<std::byte>(value >> (8 * i));
  }
  return planes;
}

void check_both_ways(DType dtype, std::size_t count, std::size_t offset, std::size_t lag, std::size_t row,
                     std::mt19937_64& random) {
  INFO(to_string(dtype), ", ", count, " elements at offset ", offset, ", lag ", lag, ", rows of ", row);
  const std::size_t size = item_size(dtype);
  const ByteVector base = noise(size, random);
  const ByteVector source = noise(offset + count * size, random);
  const Bytes elements = Bytes(source).subspan(offset);
  const ByteVector expected = model_shuffle(dtype, elements, base, lag, row);

  // Each output lies between margins that must stay zero.
  const auto with_margins = [&](Bytes bytes) {
    ByteVector padded(offset + bytes.size() + 64);
    std::ranges::copy(bytes, &padded[offset]);
    return padded;
  };
  ByteVector shuffled(offset + elements.size() + 64);
  ByteVector restored(shuffled.size());
  MutablePlanes planes{};
  Planes expected_planes{};
  for (std::size_t i = 0; i < size; ++i) {
    planes[i] = &shuffled[offset + i * count];
    expected_planes[i] = expected.data() + i * count;
  }
  shuffle(dtype, elements, {base, lag, row}, planes);
  unshuffle(dtype, expected_planes, {base, lag, row}, MutableBytes(restored).subspan(offset, elements.size()));
  CHECK((shuffled == with_margins(expected)));
  CHECK((restored == with_margins(elements)));
}

TEST_CASE("shuffle and unshuffle match the model at every length and alignment") {
  for_each_simd_target([] {
    auto random = seeded(1);
    for (const DType dtype : one_dtype_per_layout)
      for (const std::size_t count : {0, 1, 2, 15, 16, 17, 31, 32, 33, 63, 64, 65, 97, 1001})
        for (const std::size_t offset : {0, 1, 7, 18}) {
          for (const std::size_t lag : {0, 1, 3, 8, 32, 33, 200}) check_both_ways(dtype, count, offset, lag, 0, random);
          for (const std::size_t row : {1, 5, 32, 48, 96}) check_both_ways(dtype, count, offset, 1, row, random);
        }
  });
}

}  // namespace
}  // namespace tstore::test
