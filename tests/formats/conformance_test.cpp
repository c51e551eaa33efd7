// What every format promises. A new format joins by being in the registry.
#include <map>
#include <random>

#include "tests/formats/files.hpp"
#include "tools/formats/transfer/registry.hpp"

namespace tstore::testing {
namespace {

using formats::Format;

struct Cancelled {};

/// Text keeps values, but not types or shapes other than a matrix's.
bool is_text(const Format& format) { return &format == &formats::csv_format() || &format == &formats::tsv_format(); }
bool is_raw(const Format& format) { return &format == &formats::raw_format(); }
bool is_folder(const Format& format) { return format.has_files != nullptr; }

View positions(const Shape& shape) {
  const std::string bytes = counting(element_count(shape));
  return View(View::Memory{.data = bytes.data(), .dtype = DType::int32, .shape = shape}).copy();
}

/// A store to export from, one to import into, and an empty folder for the file.
struct Trip : FilesFixture {
  explicit Trip(const Format& tested) : format(tested) { make_folder(folder / "out"); }

  [[nodiscard]] ImportOptions options_for(DType dtype, const Shape& shape) const {
    ImportOptions options{.overwrite = true, .strict = true};
    if (is_raw(format) || is_text(format)) options.dtype = dtype;
    if (is_raw(format)) options.shape = shape;
    return options;
  }

  /// Exports the tensor "x", and reads it from the other store.
  [[nodiscard]] View there_and_back(const Selection& slice = {}) const {
    export_file(store, target, {.names = {"x"}, .slice = slice, .force = true});
    const TensorInfo info = store.info("x");
    import_file(back, target, options_for(info.dtype, slice.result_shape(info.shape)));
    return back["x"].read();
  }

  const Format& format;
  Path target = folder / "out" / fmt::format("x{}", format.extensions.front());
  Store back = Store::open(folder / "back", {.mode = Mode::create_new, .sync = false});
};

void for_each_writable_format(FunctionRef<void(const Trip&)> check) {
  for (const Format* format : formats::all_formats()) {
    if (format->create == nullptr && format->stream == nullptr) continue;
    if (format == &formats::parquet_format() || format == &formats::arrow_format()) continue;  // Python writes them.
    INFO("format ", std::string(format->name));
    check(Trip(*format));
  }
}

void check_same(const View& found, const View& expected) {
  CHECK(found.dtype() == expected.dtype());
  CHECK(to_string(found.shape()) == to_string(expected.shape()));
  const auto bits = [](const View& view) {
    const View packed = view.copy();
    return std::string(text_of({packed.data(), static_cast<std::size_t>(packed.nbytes())}));
  };
  CHECK(bits(found) == bits(expected));
}

/// Random bit patterns. Text has one NaN only, so there each is replaced by 0.
View any_values(DType dtype, bool without_nan) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  View values = View::allocate(dtype, {16, 8});
  const MutableBytes bytes(values.mutable_data(), values.nbytes());
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() % (dtype == DType::boolean ? 2 : 256));
  if (!without_nan || kind_of(dtype) != DTypeKind::floating) return values;
  const std::vector<double> numbers = values.to_vector<double>();
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (std::isnan(numbers[i])) std::ranges::fill(bytes.subspan(i * item_size(dtype), item_size(dtype)), std::byte{});
  }
  return values;
}

}  // namespace

TEST_CASE("every format gives back the bits of each type that it holds, and refuses the others") {
  for_each_writable_format([](const Trip& trip) {
    for (const DType dtype : all_dtypes) {
      INFO(std::string(to_string(dtype)));
      const View values = any_values(dtype, is_text(trip.format));
      trip.store.create("x", {.data = values, .overwrite = true});
      if (trip.format.holds(dtype)) {
        check_same(trip.there_and_back(), values);
      } else {
        check_fails<InvalidType>("--dtype", [&] { std::ignore = trip.there_and_back(); });
      }
    }
  });
}

TEST_CASE("every binary format keeps scalars, empty arrays and many axes") {
  for_each_writable_format([](const Trip& trip) {
    if (is_text(trip.format)) return;
    for (const Shape& shape :
         {Shape{}, Shape{0}, Shape{1}, Shape{2, 0, 3}, Shape{2, 1, 3, 1, 2}, Shape::filled(32, 1)}) {
      INFO(to_string(shape));
      trip.store.create("x", {.data = positions(shape), .overwrite = true});
      check_same(trip.there_and_back(), positions(shape));
    }
  });
}

TEST_CASE("every format takes a slice, with the fill value where nothing was written") {
  for_each_writable_format([](const Trip& trip) {
    const Tensor x =
        trip.store.create("x", {.shape = {9, 7}, .dtype = DType::int32, .chunks = {2, 3}, .fill_value = View(-5)});
    x.write({Slice{1, 3}, Slice{0, 2}}, positions({2, 2}));
    const View found = trip.there_and_back({Indices{2, 8, 1}, Slice{3, std::nullopt, -1}});
    CHECK(found.shape() == Shape{3, 4});
    CHECK(found.to_vector<std::int64_t>() == Integers{-5, -5, 3, 2, -5, -5, -5, -5, -5, -5, 1, 0});
  });
}

TEST_CASE("every format writes any byte but 0 as the bool 1") {
  for_each_writable_format([](const Trip& trip) {
    const std::vector<std::uint8_t> bytes{0, 255, 2, 1};
    trip.store.create("x",
                      {.data = View(View::Memory{.data = bytes.data(), .dtype = DType::boolean, .shape = {2, 2}})});
    export_file(trip.store, trip.target);
    // A reader gives the file's own bytes.
    const auto reader = trip.format.open(trip.target, trip.options_for(DType::boolean, {2, 2}));
    const View found = reader->read(0, {{0, 0}, {2, 2}}).copy(DType::boolean);
    CHECK(text_of({found.data(), 4}) == raw<std::uint8_t>({0, 1, 1, 1}));
  });
}

TEST_CASE("no format exports all of a constant mapped tensor that is damaged") {
  for_each_writable_format([](const Trip& trip) {
    const View values = positions({50, 60});
    trip.store.create("x", {.data = values, .storage = Storage::mapped, .constant = true});
    for (const auto& entry : std::filesystem::recursive_directory_iterator(trip.store.path())) {
      if (entry.path().extension() != ".npy") continue;
      std::filesystem::permissions(entry, std::filesystem::perms::owner_write, std::filesystem::perm_options::add);
      const File file(entry.path(), File::Access::write);
      file.write(file.status().size - 1, bytes_of("!"));
    }
    for (const Selection& slice : {Selection{}, Selection{Slice{.step = -1}}}) {
      CHECK_THROWS_AS(export_file(trip.store, trip.target, {.slice = slice}), Corrupt);
    }
    CHECK(entries_of(trip.folder / "out").empty());
  });
}

TEST_CASE("every format lets nobody read what it is writing, nor more people read what it replaces") {
  namespace fs = std::filesystem;
  for_each_writable_format([](const Trip& trip) {
    trip.store.create("x", {.data = positions({2, 3})});
    int looks = 0;
    const auto look = [&](std::uint64_t, std::uint64_t) {
      for (const auto& entry : fs::directory_iterator(trip.folder / "out")) {
        CHECK((entry.status().permissions() & ~fs::perms::owner_all) == fs::perms::none);
        ++looks;
      }
    };
    export_file(trip.store, trip.target, {.progress = look});
    CHECK(looks > 0);
    const fs::perms usual =
        fs::status(is_folder(trip.format) ? trip.folder / "out" : trip.file("usual", "")).permissions();
    CHECK(fs::status(trip.target).permissions() == usual);

    fs::permissions(trip.target, fs::perms{0750});
    if (is_folder(trip.format)) fs::permissions(trip.target / "x/zarr.json", fs::perms{0600});
    export_file(trip.store, trip.target, {.force = true});
    CHECK(fs::status(trip.target).permissions() == (is_folder(trip.format) ? fs::perms{0700} : fs::perms{0750}));
  });
}

TEST_CASE("every format is written and read in windows of any size") {
  for_each_writable_format([](const Trip& trip) {
    const Shape shape{11, 13};
    const View values = positions(shape);
    const formats::Region region(trip.store.create("x", {.data = values, .chunks = {3, 4}}).info(), {});
    const formats::Contents contents{
        .members = {{.name = "x", .dtype = DType::int32, .shape = shape, .chunks = region.chunks()}}};
    for (const std::int64_t limit : {1, 30, 60}) {
      std::filesystem::remove_all(trip.target);
      std::string streamed;
      const auto sink = [&](Bytes bytes) { streamed += text_of(bytes); };
      const Format& format = trip.format;
      auto writer = format.create != nullptr ? format.create(trip.target, contents) : format.stream(sink, contents);
      region.for_each_window_of_blocks(writer->sweep(0), limit,
                                       [&](const Box& box) { writer->write(0, box, values.crop(box).copy()); });
      writer->finish();
      writer.reset();
      if (format.create == nullptr) write_file(trip.target, streamed);

      const auto reader = format.open(trip.target, trip.options_for(DType::int32, shape));
      for (int pass = 0; pass < 2; ++pass) {
        region.for_each_window(reader->contents().members.at(0).sweep, limit, [&](const Box& box) {
          check_same(reader->read(0, box).copy(DType::int32), values.crop(box));
        });
      }
    }
  });
}

TEST_CASE("every binary format with a header is recognized under any name, and refused when cut short") {
  for_each_writable_format([](const Trip& trip) {
    if (is_text(trip.format) || is_raw(trip.format)) return;
    trip.store.create("x", {.data = positions({5, 6})});
    export_file(trip.store, trip.target);
    const Path renamed = trip.folder / "x.data";
    std::filesystem::rename(trip.target, renamed);
    import_file(trip.back, renamed);
    check_same(trip.back["x"].read(), positions({5, 6}));
    if (is_folder(trip.format)) return;

    const std::string bytes = read_file(renamed);
    for (std::size_t size = 0; size < bytes.size(); size += 1 + std::min(size, bytes.size() - size) / 8) {
      INFO("cut to ", size, " bytes");
      write_file(trip.target, bytes.substr(0, size));
      CHECK_THROWS_AS(import_file(trip.back, trip.target, {.overwrite = true}), Error);
    }
    CHECK(trip.back.generation() == 1);
  });
}

TEST_CASE("every format replaces its target only by force, and a cancelled export changes nothing") {
  for_each_writable_format([](const Trip& trip) {
    const auto cancel_at_the_end = [](std::uint64_t done, std::uint64_t total) {
      if (total > 0 && done == total) throw Cancelled();
    };
    trip.store.create("x", {.data = positions({2, 3})});
    CHECK_THROWS_AS(export_file(trip.store, trip.target, {.progress = cancel_at_the_end}), Cancelled);
    CHECK(entries_of(trip.folder / "out").empty());

    export_file(trip.store, trip.target);
    trip.store.create("x", {.data = positions({4, 2}), .overwrite = true});
    check_fails<Exists>("--force", [&] { export_file(trip.store, trip.target); });
    CHECK_THROWS_AS(export_file(trip.store, trip.target, {.force = true, .progress = cancel_at_the_end}), Cancelled);
    import_file(trip.back, trip.target, trip.options_for(DType::int32, {2, 3}));
    check_same(trip.back["x"].read(), positions({2, 3}));

    check_same(trip.there_and_back(), positions({4, 2}));
    CHECK(entries_of(trip.folder / "out") == Names{trip.target.filename()});
  });
}

TEST_CASE("every container gives back each name exactly or refuses it, and writes nothing outside its target") {
  for_each_writable_format([](const Trip& trip) {
    if (trip.format.single_array) return;
    const auto survive = [&](const Names& names) {
      INFO("name ", names.back());
      std::map<std::string, int> values;
      for (const std::string& name : names) {
        values[name] = static_cast<int>(values.size());
        trip.store.create(name, {.data = View(values[name]), .overwrite = true});
      }
      bool is_exported = true;
      try {
        export_file(trip.store, trip.target, {.names = names, .force = true});
      } catch (const Error& error) {
        CHECK(dynamic_cast<const IoError*>(&error) == nullptr);
        is_exported = false;
      }
      CHECK(entries_of(trip.folder.path()) == Names{"back", "out", "store"});
      CHECK(entries_of(trip.folder / "out") == Names{trip.target.filename()});
      if (!is_exported) return false;
      CHECK(import_file(trip.back, trip.target, {.overwrite = true}).names.size() == names.size());
      for (const auto& [name, value] : values) CHECK(trip.back[name].read().item<int>() == value);
      return true;
    };
    CHECK(survive({"a", "A", "file", "é", "b c", "group/inner/a", "model.0.weight"}));
    for (const std::string& name : Names{"../a", "../../a", trip.folder / "a", ".", "..", "b/../a", "./a", "a/", "a/b",
                                         "b//c", "a.npy", "zarr.json", "a/zarr.json", "a\\b", std::string(300, 'n')}) {
      std::ignore = survive({"a", name});
    }
  });
}

TEST_CASE_FIXTURE(FilesFixture, "every format refuses what is not its own, and names the file") {
  make_folder(folder / "empty.folder");
  const std::vector<Path> inputs{file("empty.file", ""), file("noise", counting(300)), folder / "empty.folder"};
  for (const Format* format : formats::all_formats()) {
    INFO("format ", std::string(format->name));
    for (const Path& input : inputs) {
      check_fails<Error>(input.native(), [&] { import_file(store, input, {.format = std::string(format->name)}); });
    }
  }
  CHECK(store.generation() == 0);
}

}  // namespace tstore::testing
