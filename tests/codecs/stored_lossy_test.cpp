// The built-in codecs under a tensor.
#include <thread>

#include <tstore/codec.hpp>

#include "tests/codecs/bounds.hpp"

#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

using Doubles = std::vector<double>;

constexpr double fill = -9999;

/// Values that float32 holds. They wander over many widths and centres, so that a chunk's range grows and shrinks.
Doubles wandering_values(Dice& dice, std::int64_t count, int round) {
  const double width = std::pow(1.31, std::abs(round / 4 % 60 - 30) - 15);
  const double centre = round / 240 % 3 * 37.7;
  Doubles numbers(count);
  for (double& number : numbers)
    number = static_cast<float>(centre + width * static_cast<double>(dice.between(-100'000, 100'000)) / 1e5);
  if (dice.one_in(20)) numbers[0] = std::array{fill, std::nan(""), HUGE_VAL}[dice.between(0, 2)];
  return numbers;
}

/// One chunk's true values, and for each the widest range that has been encoded since it was written.
class ChunkModel {
 public:
  ChunkModel(std::string_view codec, std::size_t size) : codec_(codec), written_(size, fill), widest_(size) {}

  void write(std::int64_t first, const Doubles& numbers) {
    std::ranges::copy(numbers, written_.begin() + first);
    std::ranges::copy(numbers, stored_.begin() + first);
    std::fill_n(widest_.begin() + first, numbers.size(), 0);
    test::Spread spread;
    for (const double number : stored_) {
      if (number != fill) spread.add(number);
    }
    for (long double& width : widest_) width = std::max(width, spread.width());
  }

  void check(const Tensor& tensor) {
    stored_ = tensor.read().to_vector<double>();
    for (std::size_t i = 0; i < stored_.size(); ++i) {
      const long double bound = written_[i] == fill ? 0 : 2 * test::error_bound(codec_, written_[i], widest_[i]);
      if (!test::is_near(stored_[i], written_[i], bound))
        FAIL(std::string(codec_), ": element ", i, " has drifted from ", written_[i], " to ", stored_[i]);
    }
  }

 private:
  std::string_view codec_;
  Doubles written_;
  Doubles stored_ = written_;
  std::vector<long double> widest_;
};

TEST_CASE("thousands of partial rewrites leave every element within twice the bound") {
  constexpr std::int64_t size = 64;
  for (const char* codec : test::lossy_codecs) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      const NewStore s;
      const Tensor x = s.store.create("x", {.shape = {size}, .dtype = dtype, .codec = codec, .fill_value = fill});
      ChunkModel model(codec, size);
      Dice dice(7);
      const auto write = [&](std::int64_t first, const Doubles& numbers) {
        x.write({Slice{first, first + std::ssize(numbers)}}, numbers);
        model.write(first, numbers);
        model.check(x);
      };
      // The first 16 are never written again. They start on a fine grid, and meet ever coarser ones.
      write(0, wandering_values(dice, 16, 120));
      for (int round = 120; round < rounds(2120, 50'000); ++round) {
        const std::int64_t first = dice.between(16, size - 1);
        const bool all = dice.one_in(4);
        write(all ? 16 : first, wandering_values(dice, all ? size - 16 : dice.between(1, size - first), round));
      }
    }
  }
}

TEST_CASE("merged writes to one lossy chunk all land, and the rest does not drift") {
  for (const char* codec : test::lossy_codecs) {
    const NewStore s;
    const Doubles start{0.1, 0.37, -0.83, 0.999, 0, 0};
    const Tensor x = s.store.create("x", {.data = start, .codec = codec});
    Dice dice(3);
    for (int round = 0; round < 300; ++round) {
      const double first = static_cast<double>(dice.between(-8000, 8000)) / 1000;
      const double second = static_cast<double>(dice.between(-8000, 8000)) / 1000;
      const Store other = s.reopen();
      Transaction slow = s.store.transaction();
      slow["x"].write({4}, first);
      std::thread([&] { other["x"].write({5}, second); }).join();
      slow.commit();
      const Doubles wanted{start[0], start[1], start[2], start[3], first, second};
      REQUIRE(std::ranges::equal(x.read().to_vector<double>(), wanted, [&](double found, double value) {
        return test::is_near(found, value, 2 * test::error_bound(codec, value, 16));
      }));
    }
  }
}

TEST_CASE("under every codec, growing and shrinking show the fill value exactly") {
  const NewStore s;
  for (const CodecInfo& codec : list_codecs()) {
    if (codec.custom) continue;
    const Tensor x = s.store.create(
        codec.name, {.data = Doubles{1, 2, 3, 4, 5, 6, 7}, .chunks = {4}, .codec = codec.name, .fill_value = 1e20});
    x.resize({6});
    x.resize({9});
    CHECK(s.reopen()[codec.name].codec() == codec.name);
    CHECK((x.read().to_vector<double>() == Doubles{1, 2, 3, 4, 5, 6, 1e20, 1e20, 1e20}));
  }
  CHECK(s.store.verify().empty());
}

TEST_CASE("a lossy codec is refused at creation for a type that is not a float") {
  const NewStore s;
  CHECK_THROWS_WITH_AS(s.store.create("x", {.shape = {4}, .dtype = DType::int32, .codec = "UNIT8"}),
                       doctest::Contains("uint8 codec is lossy and takes only real floating-point types, not int32"),
                       InvalidType);
  CHECK(!s.store.contains("x"));
}

TEST_CASE("a value that float16 cannot hold fails the whole write") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Doubles{1, 2, 3, 4}, .chunks = {2}, .codec = "float16"});
  CHECK_THROWS_WITH_AS(x.write({}, Doubles{5, 6, 7, 70000}), doctest::Contains("cannot hold 70000"), InvalidArgument);
  CHECK((x.read().to_vector<double>() == Doubles{1, 2, 3, 4}));
}

}  // namespace
}  // namespace tstore::testing
