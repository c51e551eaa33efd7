// Reading and assigning selections, against a plain model.
#include "tests/store/helpers.hpp"
#include "tests/store/numpy_model.hpp"

namespace tstore::testing {
namespace {

View mask_of(const Shape& shape, const std::function<bool(std::int64_t)>& chosen) {
  View mask = View::allocate(DType::boolean, shape);
  std::int64_t position = 0;
  for (bool& flag : mask.span<bool>()) flag = chosen(position++);
  return mask;
}

/// Random selections that are valid for a shape.
class SelectionMaker {
 public:
  SelectionMaker(Dice& dice, const Shape& shape)
      : dice_(dice), shape_(shape), outer_(dice.one_in(4)), points_(dice.between(0, 5)) {}

  Selection make() {
    std::vector<Index> items;
    bool ellipsis = false;
    while (axis_ < shape_.size() && (ellipsis || !dice_.one_in(8))) {
      if (!ellipsis && dice_.one_in(7)) {
        ellipsis = true;
        items.emplace_back(Ellipsis{});
        axis_ += dice_.between(0, static_cast<std::int64_t>(shape_.size() - axis_));
      } else {
        items.push_back(next_item());
      }
    }
    return outer_ ? Selection::outer(items) : Selection(items);
  }

 private:
  Index next_item() {
    const std::int64_t extent = shape_[axis_];
    const std::int64_t kind = dice_.between(0, 9);
    if (kind == 0) return NewAxis{};
    if (kind == 1 && (outer_ || !has_array_)) return mask();
    ++axis_;
    if (kind <= 3 && extent > 0) return dice_.between(-extent, extent - 1);
    if (kind <= 6 && extent > 0) return indices(extent);
    const auto bound = [&] {
      return dice_.one_in(2) ? std::nullopt : std::optional(dice_.between(-extent - 2, extent + 2));
    };
    return Slice{bound(), bound(), dice_.one_in(2) ? 1 : dice_.between(1, 5) * (dice_.one_in(2) ? 1 : -1)};
  }

  Mask mask() {
    Shape shape;
    for (auto rank = dice_.between(0, 2); rank > 0 && axis_ < shape_.size(); --rank) shape.push_back(shape_[axis_++]);
    points_ = 0;
    has_array_ = true;
    return {mask_of(shape, [&](std::int64_t) {
      const bool chosen = !dice_.one_in(3);
      points_ += chosen;
      return chosen;
    })};
  }

  Indices indices(std::int64_t extent) {
    has_array_ = true;
    const std::array<Shape, 5> shapes{{{points_}, {points_}, {2, 1}, {2, points_}, {}}};
    const Shape& shape = shapes[dice_.between(0, shapes.size() - 1)];
    const bool is_unsigned = dice_.one_in(3);
    const View positions = View::allocate(DType::int64, shape);
    for (std::int64_t& position : positions.span<std::int64_t>())
      position = dice_.between(is_unsigned ? 0 : -extent, extent - 1);
    return Indices(dice_.one_in(2) ? positions : positions.copy(is_unsigned ? DType::uint64 : DType::int16));
  }

  Dice& dice_;
  const Shape& shape_;
  const bool outer_;
  std::int64_t points_;
  std::size_t axis_ = 0;
  bool has_array_ = false;
};

/// Memory of a random type and layout.
View random_memory(Dice& dice, const Shape& shape) {
  const std::array types{DType::int32, DType::int32, DType::int16, DType::float64};
  const DType dtype = types[dice.between(0, types.size() - 1)];
  Shape reversed = shape;
  std::ranges::reverse(reversed);
  const View memory = dice.one_in(3) ? View::allocate(dtype, reversed).transpose() : View::allocate(dtype, shape);
  return !shape.empty() && dice.one_in(3) ? memory.reverse(dice.between(0, static_cast<std::int64_t>(shape.size()) - 1))
                                          : memory;
}

View random_source(Dice& dice, const Shape& result) {
  Shape shape;
  const bool broadcasts = dice.one_in(3);
  for (std::size_t axis = broadcasts ? dice.between(0, std::ssize(result)) : 0; axis < result.size(); ++axis) {
    shape.push_back(broadcasts && dice.one_in(2) ? 1 : result[axis]);
  }
  Ints numbers(element_count(shape));
  const bool all_fill = dice.one_in(8);
  for (std::int32_t& number : numbers) number = all_fill ? -1 : static_cast<std::int32_t>(dice.between(0, 100));
  View source = random_memory(dice, shape);
  source.assign(View(numbers).reshape(shape));
  return source;
}

Ints gathered(const Ints& array, const Picked& picked) {
  Ints result;
  for (const std::int64_t position : picked.positions) result.push_back(array[position]);
  return result;
}

Ints resized(const Ints& array, const Shape& from, const Shape& to) {
  Ints result;
  for (const auto& position : all_positions(to)) {
    std::int64_t flat = 0;
    bool inside = true;
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      inside &= position[axis] < from[axis];
      flat = flat * from[axis] + position[axis];
    }
    result.push_back(inside ? array[flat] : -1);
  }
  return result;
}

void check_random_operations(const Editor& editor, Storage storage, std::uint64_t seed) {
  CAPTURE(seed);
  Dice dice(seed);
  Shape shape;
  Shape chunks;
  for (auto rank = dice.between(0, 4); rank > 0; --rank) {
    shape.push_back(dice.one_in(20) ? 0 : dice.between(1, 8));
    chunks.push_back(dice.between(1, 9));
  }
  const std::array types{DType::int32, DType::int8, DType::float16, DType::float64, DType::complex128};
  CreateOptions options{.shape = shape,
                        .dtype = types[dice.between(0, types.size() - 1)],
                        .storage = storage,
                        .codec = dice.one_in(3) ? "noop" : "zstd",
                        .fill_value = -1,
                        .overwrite = true};
  if (storage == Storage::chunked) options.chunks = chunks;
  const Tensor tensor = editor.create("x", options);
  Ints model(element_count(shape), -1);

  for (int step = 0; step < 8; ++step) {
    const Selection target = SelectionMaker(dice, shape).make();
    const Picked written = pick(shape, target);
    const View source = random_source(dice, written.shape);
    tensor.write(target, source);
    const Ints numbers = source.broadcast_to(written.shape).to_vector<std::int32_t>();
    for (std::size_t i = 0; i < numbers.size(); ++i) model[written.positions[i]] = numbers[i];
    REQUIRE(values(tensor) == model);

    const Selection selection = SelectionMaker(dice, shape).make();
    const Picked read = pick(shape, selection);
    REQUIRE(to_string(tensor.read(selection).shape()) == to_string(read.shape));
    const View destination = random_memory(dice, read.shape);
    tensor.read_into(selection, destination);
    REQUIRE(destination.to_vector<std::int32_t>() == gathered(model, read));

    if (shape.empty() || !dice.one_in(3)) continue;
    Shape new_shape = shape;
    new_shape[0] += dice.between(0, 3);
    for (std::int64_t& extent : new_shape)
      extent = storage == Storage::chunked && dice.one_in(2) ? dice.between(0, 9) : extent;
    tensor.resize(new_shape);
    model = resized(model, std::exchange(shape, new_shape), new_shape);
  }
}

TEST_CASE("random selections, shapes and chunkings agree with a plain model") {
  const NewStore s;
  for (int seed = 0; seed < rounds(400, 20'000); ++seed) {
    const Storage storage = seed % 3 == 0 ? Storage::mapped : Storage::chunked;
    if (seed % 4 == 0) {
      s.store.retry([&](const Transaction& transaction) { check_random_operations(transaction, storage, seed); });
    } else {
      check_random_operations(s.store, storage, seed);
    }
  }
}

TEST_CASE("index arrays take the place in the result that NumPy gives them") {
  const Shape shape{5, 6, 7, 8};
  const auto result = [&](const Selection& selection) { return to_string(selection.result_shape(shape)); };
  CHECK(result({Slice{}, Indices{0, 1}, Indices{0, 1}}) == "(5, 2, 8)");
  CHECK(result({Slice{}, Indices{0, 1}, Slice{}, Indices{0, 1}}) == "(2, 5, 7)");
  CHECK(result({0, Slice{}, Indices{0, 1}}) == "(2, 6, 8)");
  CHECK(result({Slice{}, 0, Indices{0, 1}}) == "(5, 2, 8)");
  CHECK(result({Slice{}, Indices{0, 1}, NewAxis{}, 0}) == "(2, 5, 1, 8)");
  CHECK(result({Slice{}, Indices{0, 1}, Ellipsis{}, 0, Slice{}}) == "(2, 5, 8)");
  CHECK(result({Mask{true}}) == "(1, 5, 6, 7, 8)");
  CHECK(result(Selection::outer({0, Slice{}, Indices{0, 1}, Indices{1, 2, 3}})) == "(6, 2, 3)");
}

TEST_CASE("every small slice of a (3, 4, 1) tensor is NumPy's") {
  const NewStore s;
  const Ints data = arange(12);
  const Tensor x = s.store.create("x", {.data = View(data).reshape({3, 4, 1}), .chunks = {2, 3, 1}});
  std::vector<std::optional<std::int64_t>> bounds{std::nullopt};
  for (int bound = -5; bound <= 5; ++bound) bounds.emplace_back(bound);
  for (const auto& start : bounds) {
    for (const auto& stop : bounds) {
      for (const int step : {-3, -2, -1, 1, 2, 3}) {
        const Slice slice{start, stop, step};
        for (const Selection& selection :
             {Selection{slice}, Selection{Slice{}, slice}, Selection{Ellipsis{}, slice}, Selection{slice, slice}}) {
          REQUIRE(values(x, selection) == gathered(data, pick({3, 4, 1}, selection)));
        }
      }
    }
  }
}

TEST_CASE("selections of more points and bytes than one window holds are right") {
  const NewStore s;
  constexpr std::int64_t rows = 1500;
  constexpr std::int64_t columns = 1100;
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    Ints model = arange(rows * columns);
    const Tensor x = s.store.create("x", {.data = View(model).reshape({rows, columns}),
                                          .storage = storage,
                                          .chunks = Chunking::blocks,
                                          .overwrite = true});
    CHECK(x.read({Slice{}, Slice{.step = -1}}).reverse(1).to_vector<std::int32_t>() == model);

    const Ints numbers = random_ints(rows * columns / 5 * 4, 1);
    const Mask mask{mask_of({rows, columns}, [](std::int64_t position) { return position % 5 != 0; })};
    x.write({mask}, numbers);
    CHECK(values(x, {mask}) == numbers);
    for (std::size_t i = 0; i < numbers.size(); ++i) model[i + i / 4 + 1] = numbers[i];

    Ints row(numbers.size());
    Ints column(numbers.size());
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const std::int64_t position = static_cast<std::uint32_t>(numbers[i]) % (rows * columns);
      row[i] = static_cast<std::int32_t>(position / columns);
      column[i] = static_cast<std::int32_t>(position % columns);
      model[position] = static_cast<std::int32_t>(i);
    }
    x.write({Indices(row), Indices(column)}, arange(numbers.size()));
    CHECK(values(x) == model);
  }
}

TEST_CASE("a bad index, shape or value is named, and changes nothing") {
  const NewStore s;
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    const Tensor x = s.store.create(
        "x", {.dtype = DType::uint8, .data = View(arange(6)).reshape({2, 3}), .storage = storage, .overwrite = true});
    const Generation before = s.store.generation();
    const std::vector<std::uint64_t> huge{0, UINT64_MAX};
    CHECK_THROWS_WITH_AS(x.write({0, 3}, 9), "cannot write to 'x': index 3 is out of bounds for axis 1 with size 3",
                         InvalidIndex);
    CHECK_THROWS_AS(x.write({Indices{0, -3}}, 9), InvalidIndex);
    CHECK_THROWS_AS(x.write({Indices(huge)}, 9), InvalidIndex);
    CHECK_THROWS_AS(x.write({UINT64_MAX}, 9), InvalidIndex);
    CHECK_THROWS_AS(x.write({0, 0, 0}, 9), InvalidIndex);
    CHECK_THROWS_AS(x.write({Ellipsis{}, Ellipsis{}}, 9), InvalidIndex);
    CHECK_THROWS_AS(x.write({Indices(std::vector{0.0})}, 9), InvalidIndex);
    CHECK_THROWS_AS(x.write({Indices{0, 1}, Indices{0, 1, 2}}, 9), InvalidIndex);
    CHECK_THROWS_AS(x.write({Mask{std::array{true, false, true}}}, 9), InvalidIndex);
    CHECK_THROWS_AS(x.write({Slice{.step = 0}}, 9), InvalidArgument);
    CHECK_THROWS_AS(x.write({}, Ints{9, 9}), InvalidArgument);
    CHECK_THROWS_WITH_AS(x.write({}, Ints{9, 9, 300}), doctest::Contains("300"), InvalidArgument);
    CHECK_THROWS_AS(x.write({}, 1.5), InvalidArgument);
    CHECK_THROWS_WITH_AS(x.append(View(Ints{9, 9}).reshape({1, 2})), doctest::Contains("(1, 2)"), InvalidArgument);
    CHECK_THROWS_AS(x.resize({6}), InvalidArgument);
    CHECK_THROWS_AS(x.read_into({0}, View::allocate(DType::uint8, {2})), InvalidArgument);
    CHECK_THROWS_AS(x.read_into({0}, View::allocate(DType::uint8, {3}).read_only()), ReadOnly);
    CHECK_THROWS_AS(static_cast<void>(x.read({}, {.dtype = DType::boolean})), InvalidArgument);
    CHECK(values(x) == arange(6));
    CHECK(s.store.generation() == before);
    x.write({0}, std::vector{-4.0, 1.5, 300.0}, Cast::saturate);
    CHECK(values(x, {0}) == Ints{0, 1, 255});
  }
}

TEST_CASE("a read may overwrite its own indices, even while commits overtake it") {
  std::function<void()> meanwhile = [] {};
  const NewStore s({.sync = false, .check_interrupt = [&] { meanwhile(); }});
  Ints reversed = arange(20'000);
  std::ranges::reverse(reversed);
  const Tensor x = s.store.create("x", {.data = reversed, .chunks = {2}});
  const Tensor other = s.reopen().create("other", {.data = 0});
  int checks = 0;
  meanwhile = [&] {
    if (++checks == 2) other.write({}, 1), other.write({}, 2);
  };
  Ints positions = arange(20'000);
  x.read_into({Indices(positions)}, positions);
  CHECK(checks >= 2);
  CHECK(positions == reversed);
}

}  // namespace
}  // namespace tstore::testing
