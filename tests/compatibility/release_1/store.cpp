// Stores, tensors, transactions and snapshots, as the first release offers them.
#include <fstream>

#include <doctest/doctest.h>
#include <tstore/tstore.hpp>

#include "tests/support/scratch_folder.hpp"

namespace {

using namespace tstore;
using namespace std::chrono_literals;
using Ints = std::vector<std::int32_t>;
using Names = std::vector<std::string>;

Ints ints(const View& view) { return view.to_vector<std::int32_t>(); }

struct StoreOfOne {
  testing::ScratchFolder folder;
  Store store = Store::open(folder / "store", {.mode = Mode::create_new});
  Tensor x = store.create("x", {.data = View(Ints{0, 1, 2, 3, 4, 5}).reshape({2, 3})});
};

TEST_CASE_FIXTURE(StoreOfOne, "opening") {
  const Store again = Store::open(folder / "store", OpenOptions{.mode = Mode::read_write,
                                                                .sync = true,
                                                                .threads = 1,
                                                                .cache_bytes = 0,
                                                                .busy_timeout = 1s,
                                                                .check_interrupt = [] {},
                                                                .salvage = false});
  CHECK((again.id() == store.id() && again.syncs() && again.path().is_absolute()));
  again.close();
  CHECK_THROWS_AS(again.keys(), InvalidArgument);
  CHECK_THROWS_AS(Store::open(folder / "store", {.mode = Mode::read}).remove("x"), ReadOnly);
  CHECK_THROWS_AS(Store::open(folder / "other"), NotFound);
  CHECK_FALSE(Store::open(folder / "other", {.mode = Mode::create_if_missing, .sync = false}).syncs());
}

TEST_CASE_FIXTURE(StoreOfOne, "creating and describing") {
  const Editor& editor = store;
  const Catalog& catalog = store;
  const Tensor y = editor.create("a/y", CreateOptions{.shape = OptionalShape{2, 3},
                                                      .dtype = DType::int16,
                                                      .data = 1,
                                                      .storage = Storage::chunked,
                                                      .chunks = Chunks{1, 3},
                                                      .codec = "gzip",
                                                      .fill_value = -1,
                                                      .dims = {"row", "column"},
                                                      .attrs = Attributes{{"unit", "\"m\""}},
                                                      .persistent = true,
                                                      .constant = false,
                                                      .overwrite = false,
                                                      .exist_ok = true});
  CHECK((y.name() == "a/y" && y.dtype() == DType::int16 && y.shape() == Shape{2, 3} && y.ndim() == 2));
  CHECK((y.size() == 6 && y.nbytes() == 12 && y.storage() == Storage::chunked && y.chunks() == Shape{1, 3}));
  CHECK((y.codec() == "gzip" && y.fill_value().item<int>() == -1 && y.dims() == Names{"row", "column"}));
  CHECK((y.generation() == 2 && y.persistent() && !y.constant()));
  const TensorInfo info = catalog.info("a/y");
  CHECK((info.name == y.info().name && info.dtype == y.dtype() && info.shape == y.shape() && info.dims == y.dims()));
  CHECK((info.storage == y.storage() && info.chunks == y.chunks() && info.codec == y.codec() && info.persistent));
  CHECK((info.fill_value.item<int>() == -1 && !info.constant && info.generation == 2 && info.stored_bytes > 0));

  y.update_attrs(AttributeChanges{{"unit", std::nullopt}, {"scale", "2"}});
  editor.update_attrs({{"scale", "2"}});
  CHECK(y.attrs() == Attributes{{"scale", "2"}});
  CHECK(catalog.attrs() == y.attrs());
  CHECK(catalog.keys("a/") == Names{"a/y"});
  editor.rename("a/y", "y");
  editor.remove("x");
  CHECK((catalog.contains("y") && catalog.keys() == Names{"y"} && catalog.tensor("y").name() == catalog["y"].name()));
  CHECK_THROWS_AS(editor.create("y", {.data = 1}), Exists);
  for (const Chunking rule : {Chunking::automatic, Chunking::rows, Chunking::blocks})
    CHECK(editor.create("y", {.data = Ints{1}, .chunks = rule, .overwrite = true}).chunks().size() == 1);
}

TEST_CASE_FIXTURE(StoreOfOne, "copying") {
  std::uint64_t done = 0;
  const ProgressCallback progress = [&](std::uint64_t bytes, std::uint64_t /*total*/) { done = bytes; };
  const Tensor y = store.copy(x, "y",
                              CopyOptions{.dtype = DType::boolean,
                                          .cast = Cast::saturate,
                                          .storage = Storage::chunked,
                                          .chunks = Chunking::rows,
                                          .codec = "noop",
                                          .persistent = false,
                                          .constant = true,
                                          .overwrite = true,
                                          .progress = progress});
  CHECK((ints(y.read()) == Ints{0, 1, 1, 1, 1, 1} && done > 0));
  y.set_persistent(true);
  CHECK((y.persistent() && y.constant()));
}

TEST_CASE_FIXTURE(StoreOfOne, "selecting") {
  CHECK(x.read({-1, 0U}).item<int>() == x.read({std::size_t{1}, std::int16_t{0}}).item<int>());
  static_assert(!std::is_convertible_v<bool, Index> && !std::is_convertible_v<double, Index>);
  CHECK(x.read({Ellipsis{}, NewAxis{}, Slice{0, 2}}).shape() == Shape{2, 1, 2});
  CHECK(ints(x.read({Indices{1, 0}, Indices(Ints{0, 2})})) == Ints{3, 2});
  CHECK(ints(x.read({Mask{.chosen = std::array{false, true}}})) == Ints{3, 4, 5});
  CHECK(ints(x.read(Selection(Box{{0, 1}, {2, 1}}))) == Ints{1, 4});
  const Selection outer = Selection::outer({Indices{1, 0}, Indices{0, 2}});
  CHECK((outer.is_outer() && outer.result_shape({2, 3}) == Shape{2, 2} && ints(x.read(outer)) == Ints{3, 5, 0, 2}));
  const std::vector<Index>& items = outer.items();
  CHECK((!Selection(items).is_outer() && std::get<Indices>(items[0]).positions.size() == 2));
  CHECK_THROWS_AS(x.read({2}), InvalidIndex);
}

TEST_CASE_FIXTURE(StoreOfOne, "reading and writing") {
  x.write({0}, 7.5, Cast::saturate);
  CHECK(x.append(View(Ints{6, 7, 300}).reshape({1, 3}), Cast::checked) == 2);
  x.resize({4, 3});
  CHECK(ints(x.read({Slice{}, 2}, ReadOptions{.dtype = DType::uint8, .cast = Cast::saturate})) == Ints{7, 5, 255, 0});
  Ints row(3);
  x.read_into({1}, row, Cast::checked);
  CHECK(row == Ints{3, 4, 5});
  CHECK_THROWS_AS(x.write({}, 0.5), InvalidArgument);
  CHECK_THROWS_AS(x.view(), Unsupported);
}

TEST_CASE_FIXTURE(StoreOfOne, "mapped tensors") {
  const Tensor m = store.create("m", {.data = Ints{1, 2}, .storage = Storage::mapped});
  m.view(Access::write).take(0, 0).assign(3);
  m.buffer(Access::write).put(1, 4);
  m.private_view().assign(5);
  m.flush();
  m.freeze();
  CHECK((ints(m.view(Access::read)) == Ints{3, 4} && m.buffer().backing() == BackingKind::tensor));
  CHECK_THROWS_AS(m.write({}, 0), ReadOnly);
}

TEST_CASE_FIXTURE(StoreOfOne, "transactions, snapshots and tags") {
  const Snapshot before = store.snapshot();
  Transaction transaction = store.transaction(TransactionOptions{.tag = "v1"});
  transaction["x"].write({0, 0}, 10);
  const Generation tagged = transaction.commit();
  CHECK(store.retry([](Transaction& again) { return again["x"].append(again["x"].read()); }, {}) == 2);
  store.retry([](Transaction& again) { again.remove("x"); });
  CHECK(store.snapshot(before.generation())["x"].read({0, 0}).item<int>() == 0);
  CHECK(store.snapshot("v1")["x"].read({0, 0}).item<int>() == 10);
  CHECK(store.restore("v1") == tagged + 3);
  const Generation newest = store.tag("v2");
  store.untag("v1");
  CHECK(store.tags() == std::map<std::string, Generation>{{"v2", newest}});
  CHECK((store.wait(tagged) == store.generation() && !store.wait(store.generation(), 1ms)));

  Transaction loser = store.transaction();
  loser["x"].write({1}, loser["x"].read({0}));
  Store::open(store.path(), {.mode = Mode::read_write})["x"].write({0}, 1);
  CHECK_THROWS_AS(loser.commit(), Conflict);
}

TEST_CASE_FIXTURE(StoreOfOne, "reports and maintenance") {
  const LogEntry entry = store.log().at(0);
  const LogEntry::Change& change = entry.changes.at(0);
  CHECK((entry.generation == 1 && entry.process != 0 && entry.omitted_changes == 0));
  CHECK((entry.time > std::chrono::system_clock::time_point() && change.action == "create" && change.name == "x"));

  const Generation tagged = store.tag("v1");
  x.write({}, 1);
  store.compact();
  const Usage usage = store.usage();
  const Usage::Held& held = usage.held.at(0);
  CHECK((usage.live_bytes > 0 && usage.index_bytes > 0 && usage.dead_bytes < (4U << 20)));
  CHECK((held.generation == tagged && held.tags == Names{"v1"} && held.bytes == usage.held_bytes));
  CHECK(store.verify().empty());

  store.untag("v1");
  store.backup(folder / "backup");
  for (const auto& segment : std::filesystem::directory_iterator(folder / "backup/data"))
    std::ofstream(segment.path()) << "cut";
  const Store backup = Store::open(folder / "backup");
  const Damage damage = backup.verify().at(0);
  CHECK((damage.tensor == "x" && damage.region.shape == Shape{2, 3} && !damage.cause.empty() && !damage.tag));
  CHECK_THROWS_AS(backup["x"].read(), Corrupt);
}

}  // namespace
