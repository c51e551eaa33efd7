#include "tests/formats/files.hpp"

namespace tstore::testing {
namespace {

std::string entry(std::string_view name, std::string_view dtype, std::string_view shape, std::string_view offsets) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}})", name, dtype, shape, offsets);
}

std::string object(const Names& entries) {
  std::string text;
  for (const std::string& item : entries) text += (text.empty() ? "" : ",") + item;
  return "{" + text + "}";
}

/// Padded as writers do.
std::string model(const Names& entries, std::string_view data) {
  const std::string header = object(entries);
  return safetensors(header + std::string(-header.size() % 8, ' '), data);
}

}  // namespace

TEST_CASE_FIXTURE(FilesFixture, "every safetensors type imports, and exports to the same bytes") {
  const std::vector<std::pair<std::string, DType>> types{
      {"BOOL", DType::boolean}, {"I8", DType::int8},     {"I16", DType::int16},   {"F8_E4M3", DType::float8_e4m3fn},
      {"I32", DType::int32},    {"I64", DType::int64},   {"U8", DType::uint8},    {"F8_E5M2", DType::float8_e5m2},
      {"U16", DType::uint16},   {"U32", DType::uint32},  {"U64", DType::uint64},  {"BF16", DType::bfloat16},
      {"F16", DType::float16},  {"F32", DType::float32}, {"F64", DType::float64}, {"C64", DType::complex64}};
  for (const auto& [name, dtype] : types) {
    std::string data(2 * item_size(dtype), dtype == DType::boolean ? '\1' : '\xff');
    data[0] = 0;
    const std::string bytes = model({entry("x", name, "2", fmt::format("0,{}", data.size()))}, data);
    CHECK(imported(bytes).dtype() == dtype);
    CHECK(bits_of(store["x"]) == data);
    export_file(store, folder / "out.safetensors", {.force = true});
    CHECK(read_file(folder / "out.safetensors") == bytes);
  }
}

TEST_CASE_FIXTURE(FilesFixture, "metadata becomes attributes and is exported again, with wide types first") {
  const std::string metadata = R"("__metadata__":{"format":"pt","note":"a \"b\"\n"})";
  const Names entries{entry("a", "U8", "3", "0,3"), entry("b", "I32", "", "3,7"), entry("c", "U8", "0,2", "3,3")};
  import_file(store, file("m.safetensors", model({entries[1], metadata, entries[0], entries[2]}, "abcdefg")));
  CHECK(store.attrs() == Attributes{{"format", R"("pt")"}, {"note", R"("a \"b\"\n")"}});

  store.update_attrs({{"steps", "[1, 2]"}});
  export_file(store, folder / "out.safetensors");
  CHECK(read_file(folder / "out.safetensors") ==
        model({R"("__metadata__":{"format":"pt","note":"a \"b\"\n","steps":"[1, 2]"})", entry("b", "I32", "", "0,4"),
               entry("a", "U8", "3", "4,7"), entry("c", "U8", "0,2", "7,7")},
              "defgabc"));
}

TEST_CASE_FIXTURE(FilesFixture, "metadata that clashes is kept apart by a prefix, and replaced only on request") {
  const auto checkpoint = [&](const std::string& step) {
    return file("m.safetensors",
                model({R"("__metadata__":{"step":")" + step + "\"}", entry(step, "U8", "", "0,1")}, "a"));
  };
  Names warnings;
  const auto warn = [&](const std::string& warning) { warnings.push_back(warning); };
  import_file(store, checkpoint("1"), {.warn = warn});
  import_file(store, checkpoint("2"), {.prefix = "b/", .warn = warn});
  import_file(store, checkpoint("3"), {.warn = warn});
  CHECK(store.attrs() == Attributes{{"step", R"("1")"}, {"b/step", R"("2")"}});
  REQUIRE(warnings.size() == 1);
  check_mentions(warnings[0], "'step'");
  import_file(store, checkpoint("4"), {.overwrite = true});
  CHECK(store.attrs().at("step") == R"("4")");
}

TEST_CASE_FIXTURE(FilesFixture, "a tensor of a type that we lack is refused, or skipped by name in a partial import") {
  const std::string bytes =
      model({entry("packed", "F4", "4", "0,2"), R"("__metadata__":null)", entry("plain", "U8", "1", "2,3")}, "abc");
  check_refused<Unsupported>("m.safetensors", bytes, "'packed'");
  check_refused<Unsupported>("m.safetensors", model({entry("packed", "F4", "4", "0,2")}, "ab"), "no array");
  check_refused<Unsupported>("m.safetensors", model({}, ""), "no array");

  std::string warnings;
  import_file(store, file("m.safetensors", bytes),
              {.warn = [&](const std::string& warning) { warnings += warning; }, .partial = true});
  check_mentions(warnings, "skipped 'packed'");
  check_mentions(warnings, "'F4'");
  CHECK(store.keys() == Names{"plain"});
  CHECK(bits_of(store["plain"]) == "c");
}

TEST_CASE_FIXTURE(FilesFixture, "a safetensors header that lies is refused") {
  const auto refused = [&](const Names& entries, std::string_view part) {
    check_refused<Corrupt>("m.safetensors", model(entries, "abcd"), part);
  };
  const std::string good = entry("a", "U8", "4", "0,4");
  refused({entry("a", "I32", "2", "0,4")}, "tensor 'a': int32 of shape (2,) takes 8 bytes");
  refused({entry("a", "U8", "8", "0,8")}, "cut short");
  refused({entry("a", "U8", "3", "0,3")}, "longer than its header says");
  refused({entry("a", "U8", "3", "1,4")}, "starts at offset 1");
  refused({good, entry("b", "U8", "2", "2,4")}, "tensor 'b' starts at offset 2");
  refused({entry("a", "U8", "4", "4,0")}, "in order");
  refused({entry("a", "U8", "4", "0,4,4")}, "a start and an end");
  refused({entry("a", "I32", "4611686018427387905", "0,4")}, "overflows");
  for (const char* shape : {"-4", "4.0", "\"4\"", "[4]", "9223372036854775808", "18446744073709551620"}) {
    refused({entry("a", "U8", shape, "0,4")}, "'shape' must be");
  }
  refused({good, good}, "'a' twice");
  refused({R"("a":{"dtype":"I8","dtype":"U8","shape":[4],"data_offsets":[0,4]})"}, "'dtype' twice");
  refused({R"("a":{"shape":[4],"data_offsets":[0,4]})"}, "'dtype' must be");
  refused({good, R"("b":[])"}, "object of objects");
  refused({good, R"("b":null)"}, "object of objects");
  refused({good, R"("__metadata__":{"n":1})"}, "'n' is not a string");
  refused({good, R"("__metadata__":{"n":{}})"}, "'n' is not a string");
  refused({entry("\xff", "U8", "4", "0,4")}, "not valid JSON");
  check_refused<Corrupt>("m.safetensors", safetensors("[]", ""), "object of objects");
  check_refused<Corrupt>("m.safetensors", std::string(16, '\xff'), "claims 18446744073709551615 bytes");
  check_refused<Corrupt>("m.safetensors", "version https://git-lfs.github.com/spec/v1\n", "Git LFS");
}

TEST_CASE_FIXTURE(FilesFixture, "a safetensors header past a limit is refused") {
  check_refused<Unsupported>("m.safetensors", safetensors(R"({"a":{"b":)" + std::string(100'000, '['), ""), "too long");
  const Path huge = file("m.safetensors", raw<std::uint64_t>({(16 << 20) + 1}));
  std::filesystem::resize_file(huge, 32 << 20);
  check_fails<Unsupported>("the limit is 16777216", [&] { import_file(store, huge); });
}

TEST_CASE_FIXTURE(FilesFixture, "every truncation of a safetensors file is refused") {
  const std::string bytes = model({entry("a", "I32", "2", "0,8"), entry("b", "I32", "1", "8,12")}, counting(3));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    check_refused<Corrupt>("m.safetensors", bytes.substr(0, size), "cut short");
  }
}

TEST_CASE_FIXTURE(FilesFixture, "names that look like paths survive safetensors and write nothing else") {
  const Names names{"../a", "/a", "A", "a", "a \"b\"\\", "a.npy", "a/b", "file", "é"};
  for (std::size_t i = 0; i < names.size(); ++i) store.create(names[i], {.data = View(i)});
  std::filesystem::create_directory(folder / "out");
  export_file(store, folder / "out/all.safetensors");
  CHECK(entries_of(folder.path()) == Names{"out", "store"});
  CHECK(entries_of(folder / "out") == Names{"all.safetensors"});

  import_files(folder / "again", {folder / "out/all.safetensors"});
  const Store again = Store::open(folder / "again");
  CHECK(again.keys() == names);
  for (std::size_t i = 0; i < names.size(); ++i) CHECK(again[names[i]].read().item<std::size_t>() == i);

  for (const std::string& name : Names{std::string(600, 'n'), "", "a\\u0000b"}) {
    check_refused<InvalidArgument>("m.safetensors", model({entry(name, "U8", "", "0,1")}, "a"), "name");
  }
}

TEST_CASE_FIXTURE(FilesFixture, "what safetensors cannot hold is refused") {
  store.create("z", {.shape = {1}, .dtype = DType::complex128});
  store.create("__metadata__", {.data = View(1)});
  check_fails<InvalidType>("complex128", [&] { export_file(store, folder / "a.safetensors", {.names = {"z"}}); });
  check_fails<Unsupported>("reserves",
                           [&] { export_file(store, folder / "a.safetensors", {.names = {"__metadata__"}}); });
  CHECK(entries_of(folder.path()) == Names{"store"});
}

}  // namespace tstore::testing
