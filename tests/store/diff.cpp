// What differs between two generations, and how little is read to find it.
#include "index/key.hpp"
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

/// Such as "x (4,)+(2,)", with a box's origin and shape.
Names described(const std::vector<Difference>& differences) {
  Names lines;
  for (const Difference& difference : differences) {
    lines.push_back(difference.name);
    for (const Box& box : difference.boxes) lines.back() += " " + to_string(box.origin) + "+" + to_string(box.shape);
  }
  return lines;
}

/// Closes the store, and damages every version in its index whose key ends so.
void damage_versions_of(const NewStore& s, const std::string& end_of_key) {
  s.store.close();
  const Path file = s.path / "index.mdb";
  const std::string bytes = read_file(file);
  // A birth is stored inverted, with its high bytes first.
  const std::string wanted = end_of_key + std::string(7, '\xff');
  REQUIRE(mentions(bytes, wanted));
  for (auto at = bytes.find(wanted); at != std::string::npos; at = bytes.find(wanted, at + 1))
    flip_byte(file, at + wanted.size() + 1);
}

TEST_CASE("a diff of one changed chunk reads no entry of a chunk far from it") {
  for (const std::int64_t changed : {3, 2500}) {  // The second was never written before.
    const NewStore s;
    const Tensor x = s.store.create("x", {.shape = {3000, 2}, .dtype = DType::int32, .chunks = {1, 2}});
    x.write({Slice{0, 2000}}, 1);
    s.store.tag("before");
    x.write({changed}, 2);
    damage_versions_of(s, index::number_key(1000) + index::number_key(0));
    const Store store = s.reopen(Mode::read);
    CHECK(described(store.diff("before")) == Names{fmt::format("x ({}, 0)+(1, 2)", changed)});
    CHECK_THROWS_AS(store["x"].for_each_written([](const Box&) {}), Corrupt);
  }
}

TEST_CASE("a diff of one changed tensor reads no entry of another, even of one that earlier tags hold") {
  const NewStore s;
  for (const char* tag : {"first", "second"}) {
    Transaction transaction = s.store.transaction({.tag = tag});
    for (int i = 0; i < 600; ++i) transaction.create(std::to_string(i), {.data = Ints{i}, .overwrite = true});
    transaction.commit();
  }
  s.store.create("7", {.data = Ints{0}, .overwrite = true});
  damage_versions_of(s, index::name_key("300"));
  const Store store = s.reopen(Mode::read);
  CHECK(described(store.diff("second")) == Names{"7 (0,)+(1,)"});
  CHECK_THROWS_AS(static_cast<void>(store.diff("first")), Corrupt);
}

TEST_CASE("a diff finds a tensor that was renamed and then deleted") {
  const NewStore s;
  s.store.create("a", {.data = Ints{1}});
  s.store.tag("before");
  s.store.rename("a", "b");
  s.store.remove("b");
  CHECK(described(s.store.diff("before")) == Names{"a (0,)+(1,)"});
}

TEST_CASE("a diff covers both shapes of a tensor whose type changed") {
  const NewStore s;
  s.store.create("x", {.data = arange(5)});
  s.store.tag("before");
  s.store.create("x", {.data = std::vector{0.0, 1.0}, .overwrite = true});
  CHECK(described(s.store.diff("before")) == Names{"x (0,)+(5,)"});
}

TEST_CASE("a diff finds a text that took the place of another after a restore") {
  const NewStore s;
  const Ragged words(s.store.create("x", {.shape = Shape{0}, .dtype = DType::text}));
  s.store.tag("empty");
  words.append(RaggedArray::of({"cat"}));
  s.store.tag("cat");
  s.store.restore("empty");
  words.append(RaggedArray::of({"dog"}));
  CHECK(described(s.store.diff("cat")) == Names{"x (0,)+(1,)"});
}

}  // namespace
}  // namespace tstore::testing
