// Views: what they own, how they are derived, and assignment.
#include <doctest/doctest.h>

#include <numeric>
#include <random>

#include <tstore/error.hpp>
#include <tstore/view.hpp>

#include "buffers/view/copy.hpp"
#include "mmap/mapping.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore {
namespace {

using Ints = std::vector<int>;

Ints counting(std::int64_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

View counting(const Shape& shape) { return View(counting(element_count(shape))).reshape(shape); }

/// The elements in C order, found from the strides alone.
Ints walk(const View& view) {
  Ints values;
  for (std::int64_t i = 0; i < view.size(); ++i) {
    std::int64_t rest = i;
    std::int64_t offset = 0;
    for (std::size_t axis = view.ndim(); axis-- > 0; rest /= view.shape()[axis]) {
      offset += rest % view.shape()[axis] * view.strides()[axis];
    }
    values.push_back(load<int>(view.data() + offset));
  }
  return values;
}

TEST_CASE("a view borrows spans and named containers, and takes over temporary ones") {
  Ints values{1, 2};
  CHECK(View(values).span<int>().data() == values.data());
  CHECK(View(std::span(values)).span<int>().data() == values.data());
  CHECK(View(values).owner() == nullptr);
  CHECK_FALSE(View(std::as_const(values)).writable());

  for (const View& kept : {View(Ints{1, 2}), View(std::array{1, 2}), View(std::initializer_list<int>{1, 2})}) {
    CHECK(kept.owner() != nullptr);
    CHECK(walk(kept) == values);
  }
}

TEST_CASE("memory that cannot exist is refused") {
  const std::array<std::byte, 4> bytes{};
  const auto describe = [&](const Shape& shape, const Shape& strides) {
    return View({.data = bytes.data(), .shape = shape, .strides = strides});
  };
  CHECK_THROWS_AS(describe({-1}, {1}), InvalidArgument);
  CHECK_THROWS_AS(describe({2, 2}, {1}), InvalidArgument);
  CHECK_THROWS_AS(describe({2}, {INT64_MIN}), InvalidArgument);
  CHECK_THROWS_AS(describe({2, 2}, {INT64_MAX / 2 + 1, INT64_MIN / 2}), InvalidArgument);
  CHECK_THROWS_AS(View({.shape = {1}}), InvalidArgument);
  CHECK_THROWS_AS(View({.data = bytes.data(), .dtype = static_cast<DType>(99)}), InvalidType);
  CHECK(describe({1}, {INT64_MIN}).reverse(0).item<int>() == 0);
}

TEST_CASE("new memory is aligned and packed") {
  for (const std::int64_t count : {0, 1, 1000, 5'000'000}) {
    const View view = View::allocate(DType::uint8, {count});
    CHECK(reinterpret_cast<std::uintptr_t>(view.data()) % 64 == 0);
    CHECK(view.contiguous());
    view.assign(7);
    CHECK(std::ranges::count(view.span<std::uint8_t>(), 7) == count);
  }
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // These end the process instead.
  CHECK_THROWS_AS((void)View::allocate(DType::uint8, {INT64_MAX}), std::bad_alloc);
  CHECK_THROWS_AS((void)View::allocate(DType::uint8, {INT64_MAX / 2}), std::bad_alloc);
#endif
}

TEST_CASE("derived views select what NumPy's do") {
  const View view = counting({2, 3});
  CHECK(walk(view.slice(1, {.step = -2})) == Ints{2, 0, 5, 3});
  CHECK(walk(view.crop({{1, 1}, {1, 2}})) == Ints{4, 5});
  CHECK(walk(view.take(1, -1)) == Ints{2, 5});
  CHECK(walk(view.reverse(0)) == Ints{3, 4, 5, 0, 1, 2});
  CHECK(walk(view.transpose()) == Ints{0, 3, 1, 4, 2, 5});
  CHECK(counting({2, 3, 4}).transpose({2, 0, 1}).shape() == Shape{4, 2, 3});
  CHECK(view.reshape({-1, 1, 2}).shape() == Shape{3, 1, 2});
  CHECK(counting({4, 6}).slice(1, {0, 4}).reshape({2, 2, 2, 2}).strides() == Shape{48, 24, 8, 4});
  CHECK(counting({4, 6}).slice(1, {.step = 2}).reshape({12}).strides() == Shape{8});
  CHECK(walk(counting({1, 2, 1}).broadcast_to({2, 2})) == Ints{0, 0, 1, 1});
  CHECK_FALSE(view.broadcast_to({2, 3}).writable());
  CHECK(extent_of(view.reverse(0).slice(1, {1})).data() == view.data() + 4);
  CHECK(extent_of(view.reverse(0).slice(1, {1})).size() == 20);
}

TEST_CASE("bad axes, positions and shapes are refused") {
  const View view = counting({2, 3});
  CHECK_THROWS_AS((void)view.slice(2, {}), InvalidIndex);
  CHECK_THROWS_AS((void)view.take(0, 2), InvalidIndex);
  CHECK_THROWS_AS((void)view.take(0, INT64_MIN), InvalidIndex);
  CHECK_THROWS_AS((void)view.crop({{1, 1}, {1, 3}}), InvalidIndex);
  CHECK_THROWS_AS((void)view.crop({{0, INT64_MAX}, {1, 1}}), InvalidIndex);
  CHECK_THROWS_AS((void)view.transpose({0, 0}), InvalidIndex);
  CHECK_THROWS_WITH((void)view.reshape({4, -1}), "cannot reshape (2, 3) to (4, -1)");
  CHECK_THROWS_AS((void)view.reshape({-1, -1}), InvalidArgument);
  CHECK_THROWS_AS((void)view.transpose().reshape({6}), InvalidArgument);
  CHECK_THROWS_WITH(view.assign(Ints{1, 2}), "cannot broadcast shape (2,) to (2, 3)");
  CHECK_THROWS_AS((void)view.broadcast_to({3}), InvalidArgument);
  CHECK_THROWS_AS((void)view.item<int>(), InvalidArgument);
  CHECK_THROWS_AS(view.read_only().assign(0), ReadOnly);
}

TEST_CASE("empty views and single values work throughout") {
  const View empty = View(Ints{}).reshape({3, 0});
  empty.take(0, 2).assign(1.5);
  empty.reverse(0).crop({{1, 0}, {2, 0}}).assign(View(Ints{}));
  CHECK(empty.transpose().copy(DType::float16).shape() == Shape{0, 3});
  CHECK(empty.to_vector<double>().empty());
  CHECK(extent_of(empty).empty());
  CHECK_THROWS_AS((void)empty.reshape({0, -1}), InvalidArgument);

  const View single = 7;
  single.assign(std::vector{9.0});
  CHECK(single.transpose().crop({}).copy().item<double>() == 9);
  CHECK(single.typed<int>()() == 9);
  CHECK(single.to_vector<int>() == Ints{9});
}

TEST_CASE("any byte but 0 is true") {
  const std::uint8_t byte = 2;
  const View view({.data = &byte, .dtype = DType::boolean});
  CHECK(view.item<int>() == 1);
  CHECK(std::bit_cast<std::uint8_t>(view.item<bool>()) == 1);
}

TEST_CASE("direct access needs the right type, byte order and alignment") {
  const View view = counting({2, 3});
  view.transpose().typed<int>().at(-1, 0) = 20;
  CHECK(view.typed<const int>()(0, 2) == 20);
  CHECK_THROWS_AS((void)view.typed<int>().at(2, 0), InvalidIndex);
  CHECK_THROWS_AS((void)view.typed<int>().at(0), InvalidIndex);
  CHECK_THROWS_AS((void)view.typed<float>(), InvalidType);
  CHECK_THROWS_AS((void)view.read_only().typed<int>(), ReadOnly);
  CHECK_THROWS_AS((void)view.transpose().span<int>(), InvalidArgument);
  CHECK_THROWS_AS((void)View({.data = view.data() + 1, .dtype = DType::int32}).typed<const int>(), InvalidType);
  const View swapped({.data = view.data() + 4, .dtype = DType::int32, .byte_order = std::endian::big});
  CHECK_THROWS_AS((void)swapped.typed<const int>(), InvalidType);
  CHECK(swapped.item<int>() == 1 << 24);
}

TEST_CASE("a failed cast changes nothing") {
  for (const std::int64_t count : {3, 30'000}) {
    Ints values(count, 1);
    values.front() = values.back() = 300;
    const View source = View(values).slice(0, {1});
    for (const std::int64_t repeats : {1, 2}) {
      std::vector<std::uint8_t> bytes(repeats * (count - 1), 5);
      const View destination = View(bytes).reshape({repeats, -1});
      CHECK_THROWS_AS(destination.assign(source), InvalidArgument);
      CHECK_THROWS_AS(destination.assign(source.reverse(0)), InvalidArgument);
      CHECK(std::ranges::count(bytes, 5) == std::ssize(bytes));
      destination.assign(source, Cast::saturate);
      CHECK(bytes.back() == 255);
    }
  }
}

TEST_CASE("two mappings of one file overlap like one memory") {
  const testing::ScratchFolder folder;
  const File file(folder / "values", File::Access::create_new);
  const Ints values = counting(1000);
  const Bytes bytes = std::as_bytes(std::span(values));
  file.write(0, bytes);
  const Mapping first(file, bytes.size(), Mapping::Access::write);
  const Mapping second(file, bytes.size(), Mapping::Access::read);
  const View destination({.data = first.data(), .dtype = DType::int32, .shape = {1000}, .writable = true});
  destination.assign(View({.data = second.data(), .dtype = DType::int32, .shape = {1000}}).reverse(0));
  CHECK(walk(destination) == Ints(values.rbegin(), values.rend()));
}

class RandomViews {
 public:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  /// A part of a cube of side 12, in any orientation, for extents up to 6.
  View part_of(const View& cube, const Shape& shape) {
    Shape axes{0, 1, 2};
    std::ranges::shuffle(axes, random_);
    View part = cube.transpose(axes);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      part = part.slice(axis, {.step = std::array{1, 1, -1, 2}[below(4)]});
      const std::int64_t start = below(part.shape()[axis] - shape[axis] + 1);
      part = part.slice(axis, {start, start + shape[axis]});
    }
    return part;
  }

 private:
  std::mt19937 random_{2};  // NOLINT(bugprone-random-generator-seed)
};

TEST_CASE_FIXTURE(RandomViews, "assigning within one array acts as if the source were copied first") {
  for (int round = 0; round < 300; ++round) {
    const View cube = counting({12, 12, 12});
    const Shape shape{below(7), 1 + below(6), 1 + below(6)};
    const View destination = part_of(cube, shape);
    const View source = part_of(cube, {shape[0], below(3) == 0 ? 1 : shape[1], shape[2]});
    // Each element holds its own position.
    const Ints positions = walk(destination);
    const Ints values = walk(source.broadcast_to(shape));
    Ints expected = walk(cube);
    for (std::size_t i = 0; i < values.size(); ++i) expected[positions[i]] = values[i];
    destination.assign(source);
    REQUIRE(walk(cube) == expected);
  }
}

TEST_CASE_FIXTURE(RandomViews, "a reshape keeps the order of the elements, or is refused") {
  const View cube = counting({12, 12, 12});
  int reshaped = 0;
  for (int round = 0; round < 1000; ++round) {
    const View part = part_of(cube, {1 + below(6), 1 + below(6), 1 + below(6)});
    Shape shape;
    for (std::int64_t rest = part.size(); rest > 1;) {
      const std::int64_t extent = std::gcd(rest, 1 + below(30));
      if (extent > 1 || shape.size() < 2) shape.push_back(extent);
      rest /= extent;
    }
    REQUIRE(part.copy().reshape(shape).to_vector<int>() == walk(part));
    try {
      REQUIRE(walk(part.reshape(shape)) == walk(part));
      ++reshaped;
    } catch (const InvalidArgument&) {
      REQUIRE_FALSE(part.contiguous());
    }
  }
  CHECK(reshaped > 100);
}

TEST_CASE("a large block is reused only once its last view is gone, and only if it is large enough") {
  constexpr std::int64_t size = 40 << 20;
  std::optional<View> part = View::uninitialized(DType::uint8, {size}).slice(0, {0, 1});
  const std::byte* first = part->data();
  part->assign(7);
  const View other = View::uninitialized(DType::uint8, {size});
  CHECK(other.data() != first);
  CHECK(part->item<int>() == 7);
  part.reset();
  CHECK(View::uninitialized(DType::uint8, {size - 100}).data() == first);
  const View larger = View::uninitialized(DType::uint8, {2 * size});
  larger.assign(1);
  CHECK(larger.take(0, -1).item<int>() == 1);
}

TEST_CASE("new memory holds zeros, not what was freed before") {
  for (const std::int64_t size : {100, 100'000, 40 << 20}) {
    View::allocate(DType::uint8, {size}).assign(7);
    View::uninitialized(DType::uint8, {size}).assign(7);
    const View fresh = View::allocate(DType::uint8, {size});
    CHECK(is_filled_with(extent_of(fresh), std::array{std::byte{0}}));
  }
}

}  // namespace
}  // namespace tstore
