// Text, bytes and ragged rows get all that numbers have, under one name.
#include <filesystem>
#include <thread>

#include <tstore/repair.hpp>

#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

using Texts = std::vector<std::optional<std::string>>;

RaggedArray cells_of(const Texts& texts) { return RaggedArray::of({texts.begin(), texts.end()}); }

Texts texts_in(const Tensor& tensor, const Selection& selection = {}) {
  const RaggedArray cells = Ragged(tensor).read(selection);
  Texts texts;
  for (std::int64_t i = 0; i < cells.size(); ++i) texts.emplace_back(cells.text(i));
  return texts;
}

struct Words : NewStore {
  Words() { words.append(cells_of(first)); }

  const Texts first{"cat", "près", std::nullopt, ""};
  Tensor x = store.create("x", {.shape = Shape{0}, .dtype = DType::text});
  Ragged words{x};
};

TEST_CASE_FIXTURE(Words, "texts are sliced, assigned and resized, and a missing one is not an empty one") {
  CHECK(texts_in(reopen()["x"]) == first);
  CHECK(words.lengths().to_vector<std::int32_t>() == Ints{3, 5, -1, 0});
  words.write({Slice{0, 4, 2}}, cells_of({"longer than before"}));
  CHECK(texts_in(x, {Slice{0, 3}}) == Texts{"longer than before", "près", "longer than before"});
  words.write({Slice{0, 1}}, cells_of({std::nullopt}));
  x.resize({3});
  x.resize({4});
  CHECK(texts_in(x) == Texts{std::nullopt, "près", "longer than before", ""});
}

TEST_CASE_FIXTURE(Words, "bad text and a bad span are refused by their place") {
  const Generation before = store.generation();
  CHECK(mentions(error_of([&] { words.append(cells_of({"ok", "caf\xE9"})); }), "the text at 1 is not UTF-8"));
  RaggedArray cells = cells_of({"a", "b"});
  cells.offsets[2] = 9;
  CHECK(mentions(error_of([&] { words.append(cells); }), "the span at 1 runs from 1 to 9"));
  CHECK_THROWS_AS(std::ignore = x.read(), InvalidType);
  CHECK_THROWS_AS(x.append(Ints{1, 2}), InvalidType);
  CHECK_THROWS_AS(Ragged(store.snapshot()["x"]).append(cells_of({"a"})), ReadOnly);
  CHECK(store.generation() == before);
}

TEST_CASE_FIXTURE(Words, "it is one name to renames, copies, tags and deletes") {
  store.tag("first");
  words.write({}, cells_of({"new"}));
  store.rename("x", "y");
  store.copy(store["y"], "z");
  Ragged(store["y"]).write({}, cells_of({"newer"}));
  CHECK(store.keys() == Names{"y", "z"});
  CHECK(texts_in(store["z"]) == Texts(4, "new"));
  CHECK(texts_in(store.snapshot("first")["x"]) == first);
  store.remove("y");
  store.restore("first");
  store.compact();
  CHECK(store.keys() == Names{"x"});
  CHECK(texts_in(store["x"]) == first);
  CHECK(store.verify().empty());
}

TEST_CASE_FIXTURE(Words, "a transaction's cells are seen all at once, or never") {
  {
    const Transaction abandoned = foreign_transaction(store);
    Ragged(abandoned["x"]).write({}, cells_of({"lost"}));
    Ragged(abandoned["x"]).append(cells_of({"lost"}));
    CHECK(texts_in(abandoned["x"]) == Texts(5, "lost"));
    CHECK(texts_in(x) == first);
  }
  CHECK(words.append(cells_of({"kept"})) == 4);
  CHECK(texts_in(x, {Slice{3, 5}}) == Texts{"", "kept"});
}

TEST_CASE_FIXTURE(Words, "appends that race each keep their own values") {
  std::vector<std::jthread> threads;
  threads.reserve(3);
  std::vector<std::vector<std::int64_t>> rows(3);
  const auto text_of_row = [](std::size_t thread, std::size_t i) {
    return std::string(i % 7, '-') + std::to_string(thread * 100 + i);
  };
  for (std::size_t thread = 0; thread < rows.size(); ++thread) {
    threads.emplace_back([&, thread] {
      const Ragged own(reopen()["x"]);
      for (std::size_t i = 0; i < 20; ++i) rows[thread].push_back(own.append(cells_of({text_of_row(thread, i)})));
    });
  }
  threads.clear();
  const Texts all = texts_in(x);
  REQUIRE(all.size() == 64);
  for (std::size_t thread = 0; thread < rows.size(); ++thread) {
    for (std::size_t i = 0; i < 20; ++i) CHECK(all[rows[thread][i]] == text_of_row(thread, i));
  }
}

TEST_CASE_FIXTURE(Words, "a backup and a repair keep both halves") {
  store.backup(folder / "copy");
  CHECK(texts_in(Store::open(folder / "copy")["x"]) == first);
  store.close();
  std::filesystem::remove(path / "index.mdb");
  std::ignore = repair(path);
  CHECK(reopen().keys() == Names{"x"});
  CHECK(texts_in(reopen()["x"]) == first);
}

struct Rows : NewStore {
  Rows() {
    RaggedBuilder builder(DType::int32);
    for (std::uint32_t row = 0; row < 4; ++row) builder.add_row(random_ints(length, row));
    rows.append(builder.finish());
  }

  static constexpr std::size_t length = 100'000;
  Ragged rows{store.create("rows", {.shape = Shape{0, ragged}, .dtype = DType::int32})};
};

TEST_CASE_FIXTURE(Rows, "rows that are replaced again and again take no more room") {
  const std::uint64_t before = data_bytes();
  for (std::uint32_t round = 10; round < 30; ++round) {
    RaggedBuilder builder(DType::int32);
    builder.add_row(random_ints(length, round));
    rows.write({Slice{1, 2}}, builder.finish());
  }
  store.compact();
  CHECK(data_bytes() < before * 5 / 4);
  CHECK(rows.read().row(1).to_vector<std::int32_t>() == random_ints(length, 29));
  CHECK(rows.read().row(2).to_vector<std::int32_t>() == random_ints(length, 2));
}

TEST_CASE_FIXTURE(Rows, "damage to values is reported under the tensor's name, and spares the other rows") {
  const Path segment = std::ranges::max(files_in("data"), {}, [](const Path& file) { return file_size(file); });
  flip_byte(segment, length * 2);
  const Store reopened = reopen();
  const auto report = reopened.verify();
  REQUIRE(report.size() == 1);
  CHECK(report[0].tensor == "rows");
  const Box& region = report[0].region;
  REQUIRE(region.shape[0] <= 2);
  const Ragged damaged(reopened["rows"]);
  for (std::int32_t row = 0; row < 4; ++row) {
    const auto read = [&] { return damaged.read({row}).values.to_vector<std::int32_t>(); };
    if (row >= region.origin[0] && row < region.origin[0] + region.shape[0]) {
      CHECK(mentions(error_of(read), "'rows'"));
    } else {
      CHECK(read() == random_ints(length, row));
    }
  }
}

}  // namespace
}  // namespace tstore::testing
