// Converting access and the bulk writes of Buffer.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/buffers/buffers.hpp"
#include "tests/support/simd_targets.hpp"

namespace tstore::testing {
namespace {

TEST_CASE("64-bit integers stay exact through every access") {
  const std::vector<std::uint64_t> values{(1ULL << 53) + 1, (1ULL << 63) - 1};
  const std::vector<std::int64_t> expected{9007199254740993, 9223372036854775807};
  const Buffer source = Buffer::wrap(values);
  const Buffer buffer = Buffer::allocate(DType::int64, 2);
  const Calls writes{[&] { buffer.assign(source); },
                     [&] {
                       buffer.assign({source.view(0, 1), source.view(1, 1)});
                     },
                     [&] { buffer.set_data(values); },
                     [&] {
                       buffer.copy_at_stride(source, 2, {1, -1}, {1, -1});
                     },
                     [&] {
                       buffer.scatter(Ints{0, 1}, values);
                     },
                     [&] {
                       buffer.gather(source, Ints{0, 1});
                     },
                     [&] {
                       buffer.fill(values[1]);
                       buffer.put(0, values[0]);
                     }};
  for (const auto& write : writes) {
    buffer.fill(0);
    write();
    CHECK(buffer.dup().to_vector<std::int64_t>() == expected);
    CHECK(buffer.get<std::uint64_t>(0) == values[0]);
  }
  const Buffer huge = Buffer::wrap(std::vector{~0ULL});
  CHECK(huge.get<double>(0) == 0x1p64);
  CHECK_THROWS_AS(std::ignore = huge.get<std::int64_t>(0), InvalidArgument);
  CHECK(huge.get<std::int64_t>(0, Cast::saturate) == largest);
}

TEST_CASE("every type is written and read as any other") {
  for (const DType dtype : all_dtypes) {
    CAPTURE(to_string(dtype));
    const Buffer buffer = Buffer::allocate(dtype, 4);
    buffer.put(0, true);
    buffer.fill(1.0, 2);
    if (dtype != DType::float8_e8m0fnu) CHECK(ints(buffer) == Ints{1, 0, 1, 1});  // That type has no 0.
    CHECK(buffer.get<bool>(3));
    CHECK(buffer.get<std::complex<double>>(2) == 1.0);
  }
}

TEST_CASE("a value that does not fit changes nothing, unless it may saturate") {
  Ints values(20'000, 5);
  values.back() = 300;
  const Buffer source = Buffer::wrap(values);
  const Buffer indices = counting(20'000);
  const Buffer buffer = Buffer::allocate(DType::uint8, 20'000);
  const std::vector<std::function<void(Cast)>> writes{[&](Cast cast) { buffer.put(19'999, 300, cast); },
                                                      [&](Cast cast) { buffer.fill(300, 0, cast); },
                                                      [&](Cast cast) { buffer.set_data(values, 0, cast); },
                                                      [&](Cast cast) { buffer.assign(source, cast); },
                                                      [&](Cast cast) {
                                                        buffer.assign({source.view(0, 10), {source, 10}}, cast);
                                                      },
                                                      [&](Cast cast) {
                                                        buffer.copy_at_stride(source, 10'000, {1, 2}, {1, 2}, cast);
                                                      },
                                                      [&](Cast cast) { buffer.scatter(indices, values, cast); },
                                                      [&](Cast cast) { buffer.gather(source, indices, cast); }};
  for (const auto& write : writes) {
    buffer.fill(1);
    CHECK_THROWS_WITH_AS(write(Cast::checked), doctest::Contains("300"), InvalidArgument);
    CHECK(ints(buffer) == Ints(20'000, 1));
    write(Cast::saturate);
    CHECK(buffer.get<int>(19'999) == 255);
  }
}

TEST_CASE("a wrong position or length changes nothing") {
  const Buffer buffer = counting(6);
  const Buffer other = Buffer::wrap(Ints(4, 9));
  CHECK_THROWS_AS(buffer.fill(9, 7), InvalidIndex);
  CHECK_THROWS_AS(buffer.fill(9, -1), InvalidIndex);
  CHECK_THROWS_AS(buffer.fill(Ints{9, 9}), InvalidArgument);
  CHECK_THROWS_AS(buffer.set_data(other, 3), InvalidIndex);
  CHECK_THROWS_AS(buffer.assign(other), InvalidArgument);
  CHECK_THROWS_AS(buffer.assign({other, other}), InvalidArgument);
  CHECK_THROWS_AS(buffer.assign({other, {other, 5}}), InvalidIndex);
  CHECK_THROWS_AS(buffer.assign({other, {other, 0, 0}}), InvalidArgument);
  CHECK_THROWS_AS(buffer.copy_at_stride(other, 4, {0, 2}, {0}), InvalidIndex);
  CHECK_THROWS_AS(buffer.copy_at_stride(other, 3, {0}, {1, -1}), InvalidIndex);
  CHECK_THROWS_AS(buffer.copy_at_stride(other, 3, {2, largest}, {0}), InvalidIndex);
  CHECK_THROWS_AS(buffer.copy_at_stride(other, -1, {0}, {0}), InvalidIndex);
  CHECK_THROWS_AS(buffer.copy_at_stride(other, 2, {0, 0}, {0}), InvalidArgument);
  CHECK_THROWS_AS(buffer.scatter(Ints{0, 6}, 9), InvalidIndex);
  CHECK_THROWS_AS(buffer.scatter(Ints{0, -1}, 9), InvalidIndex);
  CHECK_THROWS_AS(buffer.scatter(std::vector{0ULL, ~0ULL}, 9), InvalidIndex);
  CHECK_THROWS_AS(buffer.scatter(std::vector{1.0}, 9), InvalidType);
  CHECK_THROWS_AS(buffer.scatter(Ints{0, 1}, other), InvalidArgument);
  CHECK_THROWS_AS(buffer.gather(other, Ints{0, 0, 0, 0, 0, 4}), InvalidIndex);
  CHECK_THROWS_AS(buffer.gather(other, Ints{0}), InvalidArgument);
  CHECK_THROWS_AS(buffer.read(Ints(4), {0, 2}), InvalidIndex);
  CHECK(ints(buffer) == Ints{0, 1, 2, 3, 4, 5});
}

TEST_CASE("reads take a stride, and both sides take any shape in C order") {
  const Buffer buffer = counting(10);
  std::array<double, 4> values{};
  buffer.read(View(values).reshape({2, 2}), {9, -3});
  CHECK(values == std::array<double, 4>{9, 6, 3, 0});
  buffer.set_data(View(values).reshape({2, 2}).transpose(), 1);
  CHECK(ints(buffer) == Ints{0, 9, 3, 6, 0, 5, 6, 7, 8, 9});
  buffer.scatter(View(Ints{0, 1, 2, 3}).reshape({2, 2}).transpose(), View(values).reverse(0));
  CHECK(ints(buffer.view(0, 4)) == Ints{0, 6, 3, 9});
}

TEST_CASE("a buffer may be its own indices") {
  const Buffer buffer = Buffer::wrap(std::vector<std::int64_t>{2, 0, 1});
  buffer.scatter(buffer, Ints{100, 200, 300});
  CHECK(ints(buffer) == Ints{200, 300, 100});
}

/// Makes random writes to a buffer and, by scalar loops over a copy of the source, to a vector.
class RandomWrites {
 public:
  static constexpr int size = 200;

  RandomWrites(DType dtype, unsigned seed) : random_(seed), buffer_(Buffer::allocate(dtype, size)) {}

  void step() {
    Ints from = model_;
    Buffer source = buffer_;
    if (pick(0, 1) == 0) {
      from = numbers(size, 100);
      source = Buffer::wrap(View(from).copy(pick(0, 1) == 0 ? DType::float32 : buffer_.dtype()));
    }
    switch (pick(0, 4)) {
      case 0: copy_at_stride(source, from); break;
      case 1: shift(source, from); break;
      case 2: join(source, from); break;
      case 3: scatter(source, from); break;
      default: gather(source, from); break;
    }
    REQUIRE(ints(buffer_) == model_);
  }

 private:
  int pick(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  Ints numbers(int count, int highest) {
    Ints values(count);
    for (auto& value : values) value = pick(0, highest);
    return values;
  }
  Buffer::Run run(int count, int stride) {
    const int reach = std::max(count - 1, 0) * std::abs(stride);
    return {pick(0, size - 1 - reach) + (stride < 0 ? reach : 0), stride};
  }

  void copy_at_stride(const Buffer& source, const Ints& from) {
    const int count = pick(0, 49);
    const Buffer::Run read = run(count, pick(-4, 4));
    const int stride = pick(-4, 3);
    const Buffer::Run written = run(count, stride == 0 ? 4 : stride);
    buffer_.copy_at_stride(source, count, written, read);
    for (int i = 0; i < count; ++i) model_[written.offset + i * written.stride] = from[read.offset + i * read.stride];
  }
  void shift(const Buffer& source, const Ints& from) {
    const int count = pick(0, size);
    const int read = pick(0, size - count);
    const int written = pick(0, size - count);
    buffer_.view(written, count).assign(source.view(read, count));
    std::copy_n(from.begin() + read, count, model_.begin() + written);
  }
  void join(const Buffer& source, const Ints& from) {
    std::vector<Buffer::Part> parts;
    int done = 0;
    for (int part = 0; part < 3; ++part) {
      const Buffer::Part& added = parts.emplace_back(source, pick(0, size), pick(4, 9));
      for (std::int64_t i = added.offset; i < size; i += added.stride) model_[done++] = from[i];
    }
    buffer_.view(0, done).assign(parts);
  }
  void scatter(const Buffer& source, const Ints& from) {
    const Ints indices = numbers(pick(0, size), size - 1);
    buffer_.scatter(indices, source.view(0, std::ssize(indices)));
    for (std::size_t k = 0; k < indices.size(); ++k) model_[indices[k]] = from[k];
  }
  void gather(const Buffer& source, const Ints& from) {
    const Ints indices = numbers(size, size - 1);
    buffer_.gather(source, indices);
    for (int k = 0; k < size; ++k) model_[k] = from[indices[k]];
  }

  std::mt19937 random_;
  Buffer buffer_;
  Ints model_ = Ints(size);
};

TEST_CASE("bulk writes match scalar loops, also when a buffer is its own source") {
  for_each_simd_target([] {
    for (const DType dtype : {DType::uint8, DType::float16, DType::int32, DType::float64, DType::complex128}) {
      CAPTURE(to_string(dtype));
      RandomWrites writes(dtype, static_cast<unsigned>(dtype));
      for (int step = 0; step < 300; ++step) writes.step();
    }
  });
}

}  // namespace
}  // namespace tstore::testing
