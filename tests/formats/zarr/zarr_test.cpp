// Zarr folders built by hand from the specifications. tests/python/test_zarr.py has those of other programs.
#include <atomic>
#include <random>

#include "tests/formats/files.hpp"
#include "tools/formats/zarr/array_reader.hpp"
#include "tools/formats/zarr/compressor.hpp"
#include "tools/formats/zarr/metadata.hpp"

namespace tstore::testing {
namespace {

namespace fs = std::filesystem;
namespace zarr = formats::zarr;
using Files = std::map<std::string, std::string>;
/// The names of a JSON object's fields, and their texts.
using Fields = std::map<std::string, std::string>;

constexpr std::uint64_t unwritten = ~std::uint64_t{0};
constexpr const char* group = R"({"zarr_format":3,"node_type":"group"})";

std::string object(Fields changes, Fields usual) {
  changes.merge(usual);
  std::string text;
  for (const auto& [name, value] : changes) text += fmt::format(R"({}"{}":{})", text.empty() ? "" : ",", name, value);
  return '{' + text + '}';
}

std::string grid(std::string_view chunks) {
  return fmt::format(R"({{"name":"regular","configuration":{{"chunk_shape":[{}]}}}})", chunks);
}

/// Four int32 in chunks of two, with the fill value 7, but for `changes`.
std::string v3(const Fields& changes = {}) {
  return object(changes, {{"zarr_format", "3"},
                          {"node_type", R"("array")"},
                          {"shape", "[4]"},
                          {"data_type", R"("int32")"},
                          {"chunk_grid", grid("2")},
                          {"fill_value", "7"},
                          {"chunk_key_encoding", R"({"name":"default"})"},
                          {"codecs", R"(["bytes"])"}});
}

std::string v2(const Fields& changes = {}) {
  return object(changes, {{"zarr_format", "2"},
                          {"shape", "[4]"},
                          {"chunks", "[2]"},
                          {"dtype", R"("<i4")"},
                          {"fill_value", "7"},
                          {"order", R"("C")"},
                          {"compressor", "null"},
                          {"filters", "null"}});
}

std::string sharded(std::string_view chunks, std::string_view codecs = R"(["bytes"])") {
  return fmt::format(
      R"([{{"name":"sharding_indexed","configuration":{{"chunk_shape":[{}],"codecs":{},"index_codecs":["bytes"]}}}}])",
      chunks, codecs);
}

std::string int32s(const std::vector<std::int32_t>& values) { return raw(values); }
std::string shard_index(const std::vector<std::uint64_t>& entries) { return raw(entries); }
std::string zstd(std::string_view bytes) {
  return std::string(text_of(zarr::Compressor().encode(bytes_of(bytes), 1).bytes));
}

struct ZarrFixture : FilesFixture {
  Path root = folder / "x.zarr";
  Names warnings;

  void lay_out(const Files& files) const {
    fs::remove_all(root);
    for (const auto& [key, bytes] : files) {
      fs::create_directories((root / key).parent_path());
      write_file(root / key, bytes);
    }
  }
  void import_root(bool partial = false) {
    import_file(
        store, root,
        {.overwrite = true, .warn = [&](const std::string& text) { warnings.push_back(text); }, .partial = partial});
  }
  Integers values(const Files& files, bool partial = false) {
    lay_out(files);
    import_root(partial);
    return values_of(store["x"]);
  }
  template <class Kind>
  void refuses(const Files& files, std::string_view part) {
    const Generation before = store.generation();
    lay_out(files);
    check_fails<Kind>(part, [&] { import_root(); });
    CHECK(store.generation() == before);
  }
};

}  // namespace

TEST_CASE_FIXTURE(ZarrFixture, "missing chunks show the fill value, and edge chunks are cut") {
  CHECK(values({{"zarr.json", v3({{"shape", "[5]"}})}, {"c/0", int32s({1, 2})}, {"c/2", int32s({5, 6})}}) ==
        Integers{1, 2, 7, 7, 5});
  CHECK(store["x"].fill_value().item<int>() == 7);
  CHECK(values({{".zarray", v2({{"fill_value", "null"}})}, {"1", int32s({3, 4})}}) == Integers{0, 0, 3, 4});
  CHECK(values({{".zarray", v2({{"shape", "[]"}, {"chunks", "[]"}})}, {"0", int32s({9})}}) == Integers{9});
  CHECK(values({{"zarr.json", v3({{"shape", "[]"}, {"chunk_grid", grid("")}})}, {"c", int32s({8})}}) == Integers{8});
}

TEST_CASE_FIXTURE(ZarrFixture, "orders, byte orders and separators are undone") {
  const std::string document =
      v2({{"shape", "[2,2]"}, {"chunks", "[2,2]"}, {"dtype", R"(">u2")"}, {"order", R"("F")"}});
  for (const char* key : {"0.0", "0/0"}) {
    CHECK(values({{".zarray", document}, {key, "\1\1\1\3\1\2\1\4"}}) == Integers{257, 258, 259, 260});
  }
  const std::string codecs = R"([{"name":"transpose","configuration":{"order":[2,0,1]}},"bytes"])";
  CHECK(values({{"zarr.json", v3({{"shape", "[2,2,2]"}, {"chunk_grid", grid("2,2,2")}, {"codecs", codecs}})},
                {"c/0/0/0", int32s({0, 2, 4, 6, 1, 3, 5, 7})}}) == Integers{0, 1, 2, 3, 4, 5, 6, 7});
}

TEST_CASE_FIXTURE(ZarrFixture, "a shard's index places its chunks, and must point inside it") {
  const std::string document = v3({{"shape", "[6]"}, {"chunk_grid", grid("6")}, {"codecs", sharded("2")}});
  const auto with_index = [&](const std::vector<std::uint64_t>& entries) {
    return Files{{"zarr.json", document}, {"c/0", int32s({5, 6, 1, 2}) + shard_index(entries)}};
  };
  CHECK(values(with_index({8, 8, unwritten, unwritten, 0, 8})) == Integers{1, 2, 7, 7, 5, 6});
  refuses<Corrupt>(with_index({8, 8, unwritten, 8, 0, 8}), "outside a shard");
  refuses<Corrupt>(with_index({8, 8, 60, 8, 0, 8}), "shard 'c/0'");
  refuses<Corrupt>(with_index({}), "the shard's index");
}

TEST_CASE_FIXTURE(ZarrFixture, "a damaged chunk is named, and never read as the fill value") {
  for (const std::string& chunk : {std::string(), int32s({1}), int32s({1, 2, 3})}) {
    refuses<Corrupt>({{"zarr.json", v3()}, {"c/1", chunk}}, "chunk 'c/1'");
  }
  for (const char* name : {"zstd", "gzip", "blosc", "numcodecs.zlib", "crc32c"}) {
    const std::string document = v3({{"codecs", fmt::format(R"(["bytes","{}"])", name)}});
    for (const char* chunk : {"", "twelve bytes"}) refuses<Corrupt>({{"zarr.json", document}, {"c/0", chunk}}, "'c/0'");
  }
  refuses<Corrupt>({{"zarr.json", v3({{"codecs", R"(["bytes","zstd"])"}})}, {"c/0", zstd(std::string(1 << 20, 'a'))}},
                   "zstd");
  refuses<Corrupt>({{"zarr.json", v3()}, {"c/0/0", ""}}, "not a regular file");
  lay_out({{"zarr.json", v3()}, {"c/0", int32s({1, 2})}});
  fs::create_symlink("gone", root / "c/1");
  check_fails<Corrupt>("leads nowhere", [&] { import_root(); });
}

TEST_CASE_FIXTURE(ZarrFixture, "crc32c has its standard check value") {
  const Fields fields{
      {"shape", "[9]"}, {"chunk_grid", grid("9")}, {"data_type", R"("uint8")"}, {"codecs", R"(["bytes","crc32c"])"}};
  CHECK(values({{"zarr.json", v3(fields)}, {"c/0", "123456789\x83\x92\x06\xe3"}}).back() == '9');
}

TEST_CASE_FIXTURE(ZarrFixture, "what tstore lacks is named: in an error, or in a partial import's warning") {
  const std::vector<std::pair<Fields, std::string>> cases{
      {{{"codecs", R"(["bytes","jpegxl"])"}}, "codec 'jpegxl'"},
      {{{"codecs", R"(["scale_offset","bytes"])"}}, "codec 'scale_offset'"},
      {{{"codecs", sharded("1", R"(["zfp"])")}}, "codec 'zfp'"},
      {{{"data_type", R"("int4")"}}, "'int4'"},
      {{{"chunk_grid", R"({"name":"rectilinear"})"}}, "'rectilinear'"},
      {{{"chunk_key_encoding", R"({"name":"hashed"})"}}, "'hashed'"},
      {{{"storage_transformers", R"([{"name":"manifest"}])"}}, "'manifest'"},
      {{{"offset", "[1]"}}, "extension 'offset'"}};
  for (const auto& [fields, part] : cases) {
    refuses<Unsupported>({{"zarr.json", v3(fields)}}, part);
    warnings.clear();
    const Files mixed{{"zarr.json", group}, {"x/zarr.json", v3()}, {"odd/zarr.json", v3(fields)}};
    refuses<Unsupported>(mixed, "--partial");
    CHECK(values(mixed, true).size() == 4);
    REQUIRE(warnings.size() == 1);
    check_mentions(warnings[0], "'odd'");
    check_mentions(warnings[0], part);
  }
  refuses<Unsupported>({{".zarray", v2({{"filters", R"([{"id":"pickle"}])"}})}}, "'pickle'");
  CHECK(values({{"zarr.json", v3({{"note", R"({"must_understand":false})"}})}}).size() == 4);
}

TEST_CASE_FIXTURE(ZarrFixture, "malformed metadata is refused with its cause") {
  const std::vector<std::pair<Fields, std::string>> cases{
      {{{"shape", "[-1]"}}, "shape"},
      {{{"shape", "[4.5]"}}, "shape"},
      {{{"shape", "[4"}}, "not valid JSON"},
      {{{"shape", R"([4],"shape":[2])"}}, "twice"},
      {{{"chunk_grid", grid("0")}}, "extent of 0"},
      {{{"chunk_grid", grid("2,2")}}, "2 axes"},
      {{{"fill_value", "2147483648"}}, "fill value"},
      {{{"fill_value", R"("NaN")"}}, "fill value"},
      {{{"codecs", "[]"}}, "into bytes"},
      {{{"codecs", sharded("3")}}, "whole number"},
      {{{"codecs", R"([{"name":"transpose","configuration":{"order":[1]}},"bytes"])"}}, "order of axes"},
      {{{"codecs", R"([{"name":"bytes","configuration":{"endian":"middle"}}])"}}, "endian"},
      {{{"dimension_names", R"(["a","b"])"}}, "dimension_names"},
      {{{"attributes", "[]"}}, "no JSON object"}};
  for (const auto& [fields, part] : cases) refuses<Corrupt>({{"zarr.json", v3(fields)}}, part);
  refuses<Corrupt>({{"zarr.json", group}, {"a/zarr.json", ""}}, "'a/zarr.json'");
  refuses<Corrupt>({{"notes.txt", ""}}, "not Zarr");
}

TEST_CASE_FIXTURE(ZarrFixture, "what is past a limit is refused") {
  const auto nested = [](std::size_t depth) {
    return R"({"a":)" + std::string(depth, '[') + std::string(depth, ']') + '}';
  };
  refuses<Unsupported>({{"zarr.json", v3({{"attributes", nested(100'000)}})}}, "nested deeper");
  refuses<Unsupported>({{"zarr.json", v3({{"chunk_grid", grid("536870913")}})}}, "2048 MiB");
  refuses<Unsupported>({{"zarr.json", v3({{"chunk_grid", grid("4194305")}, {"codecs", sharded("1")}})}}, "64 MiB");
  std::string codecs = R"(["bytes"])";
  for (int level = 0; level < 9; ++level) codecs = sharded("2", codecs);
  refuses<Unsupported>({{"zarr.json", v3({{"codecs", codecs}})}}, "limit of 8");
  fs::resize_file(root / "zarr.json", zarr::max_document_bytes + 1);
  check_fails<Unsupported>("the limit is", [&] { import_root(); });
}

TEST_CASE_FIXTURE(ZarrFixture, "groups give names and attributes, and a cycle of links ends") {
  const std::string attrs = R"({"big": 123456789012345678901234567890, "limit": [-Infinity], "text": "NaN \" NaN"})";
  lay_out({{".zgroup", R"({"zarr_format":2})"},
           {".zattrs", attrs},
           {"a/.zgroup", R"({"zarr_format":2})"},
           {"a/.zattrs", R"({"k":1})"},
           {"a/b/.zarray", v2()},
           {"a/b/.zattrs", R"({"_ARRAY_DIMENSIONS":["t"]})"}});
  fs::create_directory_symlink("..", root / "a/up");
  import_root();
  CHECK(store.keys() == Names{"a/b"});
  CHECK(store["a/b"].info().dims == Names{"t"});
  CHECK(store["a/b"].attrs() == Attributes{{"_FillValue", "7"}});
  CHECK(store.attrs() == Attributes{{"a/k", "1"},
                                    {"big", "123456789012345678901234567890"},
                                    {"limit", R"([{"_float":"-inf"}])"},
                                    {"text", R"("NaN \" NaN")"}});
  REQUIRE(warnings.size() == 1);
  check_mentions(warnings[0], "'a/up'");
}

TEST_CASE_FIXTURE(ZarrFixture, "a link pulls in no file from outside the folder") {
  const Path secret = file("x.zarr.private", int32s({4, 2}));
  lay_out({{"zarr.json", v3()}, {"c/0", int32s({1, 2})}});
  fs::create_symlink("0", root / "c/1");
  import_root();
  CHECK(values_of(store["x"]) == Integers{1, 2, 1, 2});
  fs::remove(root / "c/1");
  fs::create_symlink(secret, root / "c/1");
  check_fails<Unsupported>("'c/1' is a link out of the folder", [&] { import_root(); });

  make_folder(folder / "other");
  write_file(folder / "other/0", int32s({4, 2}));
  write_file(folder / "other/.zarray", v2());
  lay_out({{"zarr.json", v3()}});
  fs::create_directory_symlink("../other", root / "c");
  check_fails<Unsupported>("'c' is a link out of the folder", [&] { import_root(); });
  lay_out({{".zgroup", R"({"zarr_format":2})"}});
  fs::create_directory_symlink("../other", root / "a");
  check_fails<Unsupported>("'a' is a link out of the folder", [&] { import_root(); });
}

TEST_CASE_FIXTURE(ZarrFixture, "links into git-annex and Hugging Face's cache are followed") {
  for (const auto& [checkout, contents] :
       {std::pair("repo/data", "repo/.git/annex/objects/ab"), std::pair("cache/snapshots/1234", "cache/blobs")}) {
    root = folder / checkout / "x.zarr";
    fs::create_directories(folder / contents);
    write_file(folder / contents / "hash", int32s({4, 2}));
    lay_out({{"zarr.json", v3()}, {"c/0", int32s({1, 2})}});
    fs::create_symlink(folder / contents / "hash", root / "c/1");
    import_root();
    CHECK(values_of(store["x"]) == Integers{1, 2, 4, 2});
  }
}

TEST_CASE_FIXTURE(ZarrFixture, "a vast array with one chunk imports without visiting the rest") {
  lay_out({{"zarr.json", v3({{"shape", "[1000000000000]"}})}, {"c/400000000000", int32s({1, 2})}});
  import_root();
  CHECK(store["x"].read({Slice{799'999'999'999, 800'000'000'003}}).to_vector<int>() == std::vector{7, 1, 2, 7});
}

TEST_CASE("chunks that many windows meet are decoded once, also if memory cannot hold them") {
  for (const auto& [chunk_bytes, chunks] : {std::pair(1 << 20, 52), std::pair(18 << 20, 3)}) {
    const std::int64_t half = chunk_bytes / 2;
    const zarr::Node node = zarr::parse_v3(v3({{"data_type", R"("uint8")"},
                                               {"codecs", R"(["bytes","zstd"])"},
                                               {"shape", fmt::format("[2,{},{}]", chunks, half)},
                                               {"chunk_grid", grid(fmt::format("2,1,{}", half))}}));
    const zarr::Blob encoded = zarr::Compressor().encode(bytes_of(std::string(half, 'a') + std::string(half, 'b')), 1);
    std::atomic<int> fetches = 0;
    zarr::ArrayReader reader(node.member, node.layout, "", [&](const std::string&) {
      ++fetches;
      return zarr::Stored::in_memory(encoded);
    });
    const View window = View::allocate(DType::uint8, {1, chunks, half});
    for (const int row : {0, 1}) {
      reader.read({{row, 0, 0}, window.shape()}, window);
      CHECK(text_of({window.data(), static_cast<std::size_t>(window.size())}).find_first_not_of("ab"[row]) ==
            std::string_view::npos);
    }
    CHECK(fetches == chunks);
  }
}

TEST_CASE("a document with any one byte changed parses, or fails with an error of ours") {
  const std::string codecs = sharded("1", R"([{"name":"transpose","configuration":{"order":[0]}},"bytes","zstd"])");
  constexpr std::string_view bytes = R"([]{}",:0129-.e\N)";
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string document = v3({{"codecs", codecs}});
    document[random() % document.size()] = bytes[random() % bytes.size()];
    try {
      static_cast<void>(zarr::parse_v3(document));
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > 0);
}

TEST_CASE_FIXTURE(ZarrFixture, "every type exports and imports with its bits and its fill value") {
  for (const DType dtype : all_dtypes) {
    const Tensor tensor =
        store.create("g/" + std::string(to_string(dtype)), {.shape = {3}, .dtype = dtype, .fill_value = View(true)});
    tensor.write({1}, View(dtype == DType::boolean ? 0 : 2));
  }
  export_file(store, root);
  import_file(store, root, {.prefix = "back/", .strict = true});
  for (const std::string& name : store.keys("g/")) {
    const Tensor back = store["back/" + name];
    CHECK(back.dtype() == store[name].dtype());
    CHECK(bits_of(back) == bits_of(store[name]));
    CHECK(back.fill_value().item<bool>());
    CHECK(back.info().dims.empty());
  }
}

TEST_CASE_FIXTURE(ZarrFixture, "a mask that xarray could not read is left out of an export, by name") {
  static_cast<void>(
      store.create("a", {.shape = {1}, .dtype = DType::int8, .attrs = {{"_FillValue", R"({"_float": "nan"})"}}}));
  export_file(store, root, {.warn = [&](const std::string& text) { warnings.push_back(text); }});
  REQUIRE(warnings.size() == 1);
  check_mentions(warnings[0], "'a/_FillValue'");
  CHECK(read_file(root / "a/zarr.json").find("_FillValue") == std::string::npos);
}

TEST_CASE_FIXTURE(ZarrFixture, "a name that is no path inside the target is refused, and nothing is written") {
  static_cast<void>(store.create("a", {.shape = {1}, .dtype = DType::int8}));
  for (const std::string& name : Names{"../up", "/abs", "b/../../up", "b//c", "b/", ".", "b/zarr.json", "__b", "b\\c",
                                       "a/b", std::string(256, 'n')}) {
    static_cast<void>(store.create(name, {.shape = {1}, .dtype = DType::int8}));
    check_fails<Unsupported>(name, [&] { export_file(store, root, {.names = {"a", name}}); });
    CHECK(entries_of(root.parent_path()) == Names{"store"});
  }
}

}  // namespace tstore::testing
