// Files that other projects wrote, against the hashes in their manifest.
#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tests/formats/files.hpp"
#include "tests/formats/shared_data.hpp"

namespace tstore::testing {
namespace {

Path corpus_folder() { return shared_data_folder() / "corpus"; }

std::string sha256(const Path& file) {
  REQUIRE(setenv("FILE_TO_HASH", file.c_str(), 1) == 0);
  FILE* pipe = popen(R"(sha256sum < "$FILE_TO_HASH")", "r");  // NOLINT(bugprone-command-processor)
  REQUIRE(pipe != nullptr);
  std::string digits(64, ' ');
  digits.resize(std::fread(digits.data(), 1, digits.size(), pipe));
  REQUIRE(pclose(pipe) == 0);
  return digits;
}

void check_entry(const nlohmann::json& entry, Storage storage) {
  const FilesFixture fixture;
  const Path path = corpus_folder() / entry.at("path").get<std::string>();
  INFO(path.native());
  const auto& arrays = entry.at("arrays");
  const auto import = [&] { import_file(fixture.store, path, {.storage = storage, .strict = true}); };
  if (arrays.empty()) return check_fails<Unsupported>(path.filename().native() + "': it holds", import);

  import();
  CHECK(fixture.store.keys().size() == arrays.size());
  for (const auto& array : arrays.items()) {
    const Tensor tensor = fixture.store[array.key().empty() ? path.stem().native() : array.key()];
    CHECK(std::string(to_string(tensor.dtype())) == array.value().at("dtype").get<std::string>());
    CHECK(tensor.shape() == Shape(array.value().at("shape").get<Integers>()));
    CHECK(sha256(fixture.file("elements", bits_of(tensor))) == array.value().at("sha256").get<std::string>());
  }
}

}  // namespace

TEST_CASE("every .npy and safetensors file in the corpus imports with its hashes, or is refused by name") {
  const Path manifest = corpus_folder() / "manifest.json";
  if (!status_of(manifest)) return fmt::print("skipped: no corpus at {}\n", corpus_folder().native());
  int files = 0;
  for (const auto& entry : nlohmann::json::parse(read_file(manifest))) {
    if (entry.at("format") != "npy" && entry.at("format") != "safetensors") continue;
    check_entry(entry, Storage::chunked);
    check_entry(entry, Storage::mapped);
    ++files;
  }
  CHECK(files > 0);
}

}  // namespace tstore::testing
