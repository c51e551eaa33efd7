#include "tests/formats/files.hpp"

namespace tstore::testing {
namespace {

constexpr const char* index_name = "model.safetensors.index.json";

struct ShardsFixture : FilesFixture {
  ShardsFixture() {
    write_file(folder / "one.safetensors", safetensors(R"({"__metadata__":{"format":"pt"},)"
                                                       R"("a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},)"
                                                       R"("b":{"dtype":"U8","shape":[1],"data_offsets":[1,2]}})",
                                                       "\1\2"));
    write_file(folder / "two.safetensors", safetensors(R"({"__metadata__":{"format":"np"},)"
                                                       R"("b":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}})",
                                                       "\3\4"));
  }

  template <class Kind>
  void check_map_refused(std::string_view weight_map, std::string_view part) const {
    check_refused<Kind>(index_name, fmt::format(R"({{"weight_map":{}}})", weight_map), part);
  }
};

}  // namespace

TEST_CASE_FIXTURE(ShardsFixture, "an index gives each tensor from the shard that it names, and all the metadata") {
  const std::string index = R"({"metadata": {"total_size": 3, "tags": ["x"]},
                                "weight_map": {"b": "two.safetensors", "a": "one.safetensors"}})";
  Names warnings;
  import_file(store, file("any.json", index), {.warn = [&](const std::string& text) { warnings.push_back(text); }});
  CHECK(store.keys() == Names{"a", "b"});
  CHECK(values_of(store["a"]) == Integers{1});
  CHECK(values_of(store["b"]) == Integers{3, 4});
  CHECK(store.attrs() == Attributes{{"format", R"("pt")"}, {"tags", R"(["x"])"}, {"total_size", "3"}});
  REQUIRE(warnings.size() == 2);
  check_mentions(warnings[0], "the index does not put it in 'one.safetensors'");
  check_mentions(warnings[1], "skipped 'format'");

  const Transfer again = import_file(store, file(index_name, index), {.prefix = "p/", .format = "safetensors"});
  CHECK(again.names == Names{"p/a", "p/b"});
}

TEST_CASE_FIXTURE(ShardsFixture, "an index that does not match its shards, or leads elsewhere, is refused") {
  write_file(folder / "cut.safetensors", read_file(folder / "one.safetensors").substr(0, 30));
  check_map_refused<NotFound>(R"({"a":"one.safetensors","c":"three.safetensors"})", "shard 'three.safetensors'");
  check_map_refused<Corrupt>(R"({"a":"cut.safetensors"})", "shard 'cut.safetensors': the file is cut short");
  check_map_refused<Corrupt>(R"({"a":"two.safetensors"})", "puts 'a' in 'two.safetensors', which does not hold it");
  check_map_refused<Corrupt>(R"({"a":"one.safetensors","a":"two.safetensors"})", "lists 'a' twice");
  for (const std::string& shard : Names{"../one.safetensors", "x/../../y", folder / "one.safetensors", ""}) {
    check_map_refused<Corrupt>(fmt::format(R"({{"a":"{}"}})", shard), "no name of a file in the index's folder");
  }
  for (const char* malformed : {R"({"a":1})", R"({"a":["x"]})", R"(["x"])", "{}", "null"}) {
    check_map_refused<Corrupt>(malformed, "weight_map");
  }
  check_map_refused<Corrupt>("{", "not valid JSON");
}

TEST_CASE_FIXTURE(ShardsFixture, "an index past a limit is refused") {
  check_refused<Unsupported>(index_name, R"({"metadata":)" + std::string(100'000, '['), "nested more than 64");
  std::string many = R"({"metadata":[)";
  for (int i = 0; i < 10'000; ++i) many += "{},";
  check_refused<Unsupported>(index_name, many, "over 10000 values");
  std::filesystem::resize_file(file(index_name, "{"), (32 << 20) + 1);
  check_fails<Unsupported>("the limit is", [&] { import_file(store, folder / index_name); });
}

}  // namespace tstore::testing
