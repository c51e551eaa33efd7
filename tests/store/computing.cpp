// Reductions, blocks and copies to other chunks, against scalar loops.
#include <cmath>

#include "store/plan/blocks.hpp"
#include "store/plan/copy_passes.hpp"
#include "tests/store/helpers.hpp"
#include "tests/support/simd_targets.hpp"

namespace tstore::testing {
namespace {

TEST_CASE("a selection reduces along its own axes") {
  const NewStore made;
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    const Tensor x =
        made.store.create("x", {.data = View(arange(70)).reshape({7, 10}), .storage = storage, .overwrite = true});
    CHECK(x.sum().dtype() == DType::int64);
    CHECK(x.sum().item<std::int64_t>() == 69 * 70 / 2);
    CHECK(x.max({.axes = {-1}, .keepdims = true}).shape() == Shape{7, 1});
    CHECK(x.var({.axes = {0}, .ddof = 1}).to_vector<double>()[3] == doctest::Approx(2800.0 / 6));
    CHECK(x.reduce(Reduction::min, {Slice{5, 0, -2}, Slice{3}}, {.axes = {1}}).to_vector<std::int32_t>() ==
          Ints{53, 33, 13});
    const std::vector<bool> ends{true, false, false, false, false, false, true};
    CHECK(x.reduce(Reduction::mean, {Mask{ends}, 1}).item<double>() == 31);
    CHECK_FALSE(x.all().item<bool>());
    CHECK_THROWS_AS(static_cast<void>(x.sum({.axes = {2}})), InvalidIndex);
    CHECK_THROWS_AS(static_cast<void>(x.sum({.axes = {0, -2}})), InvalidArgument);
    CHECK_THROWS_AS(static_cast<void>(x.reduce(Reduction::max, {Slice{0, 0}})), InvalidArgument);
    CHECK_THROWS_AS(static_cast<void>(x.sum({.dtype = DType::int8})), InvalidType);
  }
}

TEST_CASE("a sum beside the largest double stays finite") {
  const NewStore made;
  const std::vector numbers{std::ldexp(-3.0, 970), std::numeric_limits<double>::max()};
  CHECK(made.store.create("x", {.data = numbers}).sum().item<double>() == numbers[0] + numbers[1]);
}

TEST_CASE("every instruction set and number of threads gives the same bits") {
  std::vector<double> numbers;
  for (const std::int32_t bits : random_ints(std::size_t{700} * 901, 4))
    numbers.push_back(bits % 97 == 0 ? NAN : bits * 1e-3);
  for (const DType dtype : {DType::float32, DType::float64}) {
    const View all = View(numbers).reshape({700, 901}).copy(dtype);
    const auto results = [&](unsigned threads) {
      std::vector<double> found;
      const BlockArray array{dtype, all.shape(), {50, 700}, [&](const Box& box) { return all.crop(box); }, threads};
      for (const Reduction reduction : {Reduction::sum, Reduction::std, Reduction::max}) {
        for (const Axes& axes : {Axes{0}, Axes{1}, Axes(std::nullopt)})
          std::ranges::copy(reduce(reduction, array, {.axes = axes, .skip_nan = true}).to_vector<double>(),
                            std::back_inserter(found));
      }
      return found;
    };
    const std::vector<double> alone = results(1);
    for_each_simd_target([&] { CHECK(results(4) == alone); });
  }
}

TEST_CASE("blocks cover a selection once, as it was when they were asked for") {
  const NewStore made;
  const Tensor x = made.store.create("x", {.data = View(arange(600)).reshape({20, 30}), .chunks = {4, 7}});
  for (const Selection& selection :
       {Selection{}, Selection{Slice{17, 2, -1}, Slice{5, {}, 2}}, Selection{Indices{9, 0, 9}}}) {
    const Ints wanted = values(x, selection);
    const View found = View::allocate(DType::int32, selection.result_shape(x.shape()));
    std::int64_t count = 0;
    for (const auto& [box, elements] : x.blocks(selection, 240)) {
      x.write({}, View(random_ints(600, count)).reshape({20, 30}));
      found.crop(box).assign(elements);
      count += elements.size();
      CHECK(elements.nbytes() <= 240);
    }
    CHECK(count == found.size());
    CHECK(found.to_vector<std::int32_t>() == wanted);
  }
}

/// How many elements a pass decodes, for each one that it copies.
double decoded_share(const Shape& shape, const Shape& chunks, const Shape& block) {
  double share = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t touched = 0;
    for (std::int64_t start = 0; start < shape[axis]; start += block[axis])
      touched += divide_up(std::min(start + block[axis], shape[axis]), chunks[axis]) - start / chunks[axis];
    share *= static_cast<double>(touched) / static_cast<double>(divide_up(shape[axis], chunks[axis]));
  }
  return share;
}

TEST_CASE("between maps and time series, the work for each element stays bounded at any size") {
  constexpr CopyLimits limits{32 << 20, 4 << 10, 256 << 10};
  for (const std::int64_t steps : {10, 100, 1000, 10'000, 100'000, 1'000'000}) {
    const Shape shape{steps, 721, 1440};
    for (const auto& [from, to] :
         {std::pair<Shape, Shape>{{1, 721, 1440}, {steps, 4, 4}}, {{steps, 4, 4}, {1, 721, 1440}}}) {
      const std::vector<CopyPass> passes = plan_copy(shape, from, to, limits);
      CAPTURE(steps);
      CHECK(passes.size() <= (steps <= 10 ? 1 : steps <= 10'000 ? 2 : 4));
      CHECK(passes.back().chunks == to);
      for (Shape read = from; const auto& [chunks, block] : passes) {
        CHECK(element_count(block) <= limits.block);
        CHECK(decoded_share(shape, std::exchange(read, chunks), block) < 4);
        CHECK(decoded_share(shape, chunks, block) == 1);
      }
    }
  }
}

TEST_CASE("a copy in two passes has every element, and leaves nothing behind") {
  const NewStore made;
  const Shape shape{4096, 256, 128};
  const Tensor maps =
      made.store.create("maps", {.shape = shape, .dtype = DType::int32, .chunks = {1, -1, -1}, .fill_value = 5});
  for (const std::int64_t step : {0, 1234, 4095})
    maps.write({step}, View(random_ints(std::size_t{256} * 128, step)).reshape({256, 128}));
  const Tensor series = made.store.copy(maps, "series", {.chunks = Chunks{-1, 4, 4}});
  for (const std::int64_t step : {0, 1, 1234, 4095})
    CHECK(values(series, {step, Slice{100, 108}}) == values(maps, {step, Slice{100, 108}}));
  CHECK(series.sum().item<std::int64_t>() == maps.sum().item<std::int64_t>());
  CHECK(made.store.keys() == Names{"maps", "series"});
  CHECK(made.store.usage().dead_bytes < 100'000);
}

}  // namespace
}  // namespace tstore::testing
