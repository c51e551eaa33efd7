// format_1.tar.gz holds what write_store() made in the first release. Every later one must read all of it.
#include <doctest/doctest.h>

#include <algorithm>
#include <limits>
#include <random>

#include <tstore/tstore.hpp>

#include "tests/compatibility/inverted_codec.hpp"
#include "tests/store/child.hpp"
#include "tests/store/helpers.hpp"

namespace {

using namespace tstore;
namespace fs = std::filesystem;
using Ints = std::vector<std::int32_t>;
using Samples = std::map<std::string, CreateOptions>;

template <class T>
View generated(const Shape& shape, const std::function<T(int)>& element) {
  std::vector<T> values(element_count(shape));
  for (int i = 0; T & value : values) value = element(i++);
  return View(std::move(values)).reshape(shape);
}

/// Between them, these call for each filter, plane method and part of a packed plane.
void add_textures(Samples& samples) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the standard fixes its sequence.
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const auto bell = [&](int width) {
    int sum = 0;
    for (int i = 0; i < 4; ++i) sum += below(2 * width + 1) - width;
    return sum;
  };
  const auto add = [&](const std::string& name, const View& data) {
    samples["planes/" + name] = {.data = data, .chunks = data.shape()};
  };
  add("noise", generated<std::uint8_t>({600}, [&](int) { return below(256); }));
  add("narrow", generated<std::uint8_t>({5000}, [&](int) { return 100 + bell(1); }));
  add("nibbles", generated<std::uint8_t>({5000}, [&](int) { return 64 + below(16); }));
  int height = 0;
  add("steps", generated<std::int16_t>({8192}, [&](int) { return height += bell(5); }));
  add("leaps", generated<std::uint8_t>({8192}, [&](int) {
        const int leap = 64 * below(2);
        return height += leap + 3 * below(7);
      }));
  add("ramp", generated<std::int64_t>({1000}, [](int i) { return 5'000'000'000 - 3 * i; }));
  add("complex", generated<std::complex<float>>(
                     {500}, [](int i) { return std::complex<float>(std::complex(1e3 + i, -1e3 - i)); }));
  std::vector<std::uint16_t> row(64);
  for (std::uint16_t& value : row) value = below(60'000);
  add("rows", generated<std::uint16_t>({64, 64}, [&](int i) { return row[i % 64] += below(3); }));
  add("two blocks", generated<std::int32_t>({300'000}, [](int i) { return i / 1000 % 7; }));
}

void add_codecs(Samples& samples) {
  // Every codec holds these exactly. The first chunk needs one reserved code, and the second four.
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const std::vector<float> values{1, 2.5, -9999, 96, -3, std::numeric_limits<float>::quiet_NaN(), infinity, -infinity};
  for (const std::string codec :
       {"noop", "zstd", "zstd:19", "zstd:-5", "gzip", "float16", "float8", "int16", "int8", "uint8", "inverted"})
    samples["codecs/" + codec] = {.data = View(values).copy(), .chunks = {4}, .codec = codec, .fill_value = -9999};
}

/// The tensors that never change after their creation.
Samples make_samples() {
  testing::register_inverted_codec();
  Samples samples;
  const View table = generated<double>({3, 5}, [](int i) { return 1.25 * i * i - 20; });
  for (int number = 1; number <= 17; ++number) {
    const View data = table.copy(static_cast<DType>(number), Cast::saturate);
    const std::string type(to_string(data.dtype()));
    samples["chunked/" + type] = {.data = data, .chunks = {2, 2}, .fill_value = 1};
    samples["mapped/" + type] = {.data = data, .storage = Storage::mapped, .constant = number % 2 == 0};
  }
  add_textures(samples);
  add_codecs(samples);
  samples["scalar"] = {.data = 2.5, .constant = true};
  samples["empty"] = {.data = View(Ints{}).reshape({0, 3})};
  samples["温度 °C"] = {.data = table, .dims = {"時", "x"}, .attrs = {{"unit", "\"°C\""}, {"range", "[-20,225]"}}};
  return samples;
}

const Samples& samples() {
  static const Samples all = make_samples();
  return all;
}

constexpr std::int64_t far = std::int64_t{1} << 40;

void write_store(const fs::path& path) {
  const Store store = Store::open(path, {.mode = Mode::create_new});
  store.retry([](Transaction& transaction) {
    for (const auto& [name, options] : samples()) transaction.create(name, options);
    transaction.update_attrs({{"stage", "1"}});
  });
  const Tensor history = store.create("history", {.data = Ints{1, 2, 3, 4}, .chunks = {2}, .fill_value = -1});
  store.create("deleted", {.data = Ints{5}});
  store.create("old name", {.data = Ints{6}, .storage = Storage::mapped}).freeze();
  store.tag("first", {.mapped = Mapped::skip});

  history.write({0}, 10);
  store.remove("deleted");
  store.tag("second", {.mapped = Mapped::skip});
  store.restore("first", {.mapped = Mapped::skip});

  store.remove("deleted");
  store.rename("old name", "new name");
  history.resize({3});
  history.resize({5});
  history.append(Ints{7});
  store.update_attrs({{"stage", "2"}});
  store.create("sparse", {.shape = {far, 2}, .dtype = DType::int32, .chunks = {1, 2}}).write({-1}, Ints{8, 9});
  store.create("grown", {.data = Ints{1}, .storage = Storage::mapped}).append(Ints{2});
  store.create("abandoned", {.data = Ints{1}, .persistent = false});
}

Ints ints(const Tensor& tensor, const Selection& selection = {}) {
  return tensor.read(selection).to_vector<std::int32_t>();
}

void check_sample(const Tensor& tensor, const CreateOptions& sample) {
  const View found = tensor.read();
  const View& expected = *sample.data;
  REQUIRE((found.dtype() == expected.dtype() && found.shape() == expected.shape()));
  CHECK(std::equal(found.data(), found.data() + found.nbytes(), expected.data()));
  CHECK((tensor.storage() == sample.storage && tensor.constant() == sample.constant));
  CHECK((tensor.dims() == sample.dims && tensor.attrs() == sample.attrs));
  CHECK(tensor.fill_value().item<double>() == sample.fill_value.value_or(0).item<double>());
  if (sample.storage == Storage::chunked) CHECK(tensor.codec() == sample.codec);
}

void check_store(const Store& store) {
  const Snapshot first = store.snapshot("first");
  const Snapshot second = store.snapshot("second");
  for (const auto& entry : samples()) {
    const auto& [name, sample] = entry;
    INFO(entry.first);
    check_sample(store[name], sample);
    if (sample.storage == Storage::chunked || sample.constant) check_sample(first[name], sample);
  }
  CHECK(store.keys().size() == samples().size() + 4);
  CHECK((ints(first["history"]) == Ints{1, 2, 3, 4} && ints(first["deleted"]) == Ints{5}));
  CHECK((ints(second["history"]) == Ints{10, 2, 3, 4} && !second.contains("deleted")));
  CHECK(ints(store["history"]) == Ints{1, 2, 3, -1, -1, 7});
  CHECK((ints(second["old name"]) == Ints{6} && ints(store["new name"]) == Ints{6}));
  CHECK(ints(store["sparse"], {Indices{0, far - 1}}) == Ints{0, 0, 8, 9});
  CHECK(ints(store["grown"]) == Ints{1, 2});
  CHECK((first.attrs() == Attributes{{"stage", "1"}} && store.attrs() == Attributes{{"stage", "2"}}));
  CHECK(store.tags() == std::map<std::string, Generation>{{"first", 6}, {"second", 9}});
  CHECK(store.log().at(9).changes.at(0).action == "restore");
  CHECK(store.verify().empty());
}

TEST_CASE("a store of format 1 opens whole, and can be changed, compacted and backed up") {
  REQUIRE_FALSE(samples().empty());
  const testing::ScratchFolder folder;
  fs::copy(FORMAT_1_STORE, folder / "store", fs::copy_options::recursive);
  check_store(Store::open(folder / "store"));

  const Store store = Store::open(folder / "store", {.mode = Mode::read_write});
  store["history"].write({1}, 20);
  CHECK(ints(store["history"]) == Ints{1, 20, 3, -1, -1, 7});
  store["history"].write({1}, 2);
  store.compact();
  check_store(store);
  store.backup(folder / "backup");
  check_store(Store::open(folder / "backup"));
}

struct OldStore {
  OldStore() { fs::copy(FORMAT_1_STORE, path, fs::copy_options::recursive); }
  [[nodiscard]] Store open() const { return Store::open(path, {.mode = Mode::read_write}); }
  [[nodiscard]] bool has_journal() const { return fs::exists(path / "journal"); }

  testing::ScratchFolder folder;
  fs::path path = folder / "store";
};

/// Changes an attribute, and changes it back.
void write_to(const Store& store) {
  store.update_attrs({{"extra", "1"}});
  store.update_attrs({{"extra", std::nullopt}});
}

TEST_CASE("reading leaves a store of format 1 as it is, and its first write gives it a journal that has all of it") {
  const OldStore old;
  const std::string index = testing::read_file(old.path / "index.mdb");
  check_store(old.open());
  CHECK_FALSE(repair(old.path).was_damaged);
  CHECK(testing::read_file(old.path / "index.mdb") == index);
  CHECK_FALSE(old.has_journal());
  write_to(old.open());
  testing::write_file(old.path / "index.mdb", index);
  CHECK_THROWS_AS(std::ignore = old.open(), Corrupt);
  CHECK(repair(old.path).losses.empty());
  check_store(old.open());
  CHECK_THROWS_AS(old.open().restore("first"), Unsupported);
}

TEST_CASE("a migration that is killed at any file call, while another process has the store open, loses nothing") {
  for (int call = 0;; ++call) {
    CAPTURE(call);
    const OldStore old;
    const Store held = old.open();
    const Snapshot snapshot = held.snapshot("first");
    const auto end = testing::Child([&] {
                       testing::die_at_call(call);
                       old.open().update_attrs({{"extra", "1"}});
                     }).wait();
    CHECK(snapshot.attrs() == Attributes{{"stage", "1"}});
    write_to(held);
    check_store(held);
    held.close();
    snapshot.close();
    remove_file(old.path / "index.mdb");
    CHECK(repair(old.path).losses.empty());
    check_store(old.open());
    if (end == testing::Child::End::killed) continue;
    CHECK(end == testing::Child::End::succeeded);
    CHECK(call > 10);
    break;
  }
}

TEST_CASE("whichever page of a format 1 index is lost, repair gives each tensor back or names it") {
  const std::string index = testing::read_file(fs::path(FORMAT_1_STORE) / "index.mdb");
  int with_losses = 0;
  for (std::size_t at = 0; at <= index.size(); at += 4096) {
    CAPTURE(at);
    const OldStore old;
    const std::size_t size = at < index.size() ? 4096 : 8192;  // At last, both meta pages.
    testing::write_file(old.path / "index.mdb", std::string(index).replace(at % index.size(), size, size, '\0'));
    const std::vector<Damage> losses = repair(old.path).losses;
    const Store store = old.open();
    with_losses += losses.empty() ? 0 : 1;
    if (losses.empty() && store.log().size() > 9) check_store(store);
    for (const auto& [name, sample] : samples()) {
      if (std::ranges::count(losses, name, &Damage::tensor) == 0) check_sample(store[name], sample);
    }
    store.compact();
    CHECK(store.verify().empty());
  }
  CHECK(with_losses > 0);
}

TEST_CASE("without an index or a journal, repair says so and keeps every file") {
  const OldStore old;
  const std::size_t files = list_folder(old.path / "data").size() + list_folder(old.path / "mapped").size();
  remove_file(old.path / "index.mdb");
  CHECK(testing::mentions(repair(old.path).losses.at(0).cause, "neither the index nor a journal"));
  old.open().compact();
  CHECK(list_folder(old.path / "lost" / "1").size() == files + 1);  // And FORMAT.
}

TEST_CASE("the calls that made that store still make an equal one") {
  const testing::ScratchFolder folder;
  write_store(folder / "store");
  check_store(Store::open(folder / "store"));
}

}  // namespace
