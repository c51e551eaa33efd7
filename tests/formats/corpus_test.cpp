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
  std::string said;
  ImportOptions options{.storage = storage, .warn = [&](const std::string& warning) { said += warning + "\n"; }};
  // The manifest takes every table as float64.
  if (entry.at("format") == "csv") options.dtype = DType::float64;
  try {
    import_file(fixture.store, path, options);
    CHECK(!arrays.empty());
  } catch (const Unsupported& error) {
    REQUIRE_MESSAGE(arrays.empty(), std::string(error.what()));
    said += error.what();
  }
  for (const std::string& name : entry.at("unsupported").get<Names>()) {
    check_mentions(said, name.empty() ? path.filename().native() + "'" : fmt::format("skipped '{}'", name));
  }

  CHECK(fixture.store.keys().size() == arrays.size());
  for (const auto& array : arrays.items()) {
    const Tensor tensor = fixture.store[array.key().empty() ? path.stem().native() : array.key()];
    CHECK(std::string(to_string(tensor.dtype())) == array.value().at("dtype").get<std::string>());
    CHECK(tensor.shape() == Shape(array.value().at("shape").get<Integers>()));
    CHECK(sha256(fixture.file("elements", bits_of(tensor))) == array.value().at("sha256").get<std::string>());
  }
}

}  // namespace

TEST_CASE("every file in the corpus imports with its hashes, and what it cannot is named") {
  const Path manifest = corpus_folder() / "manifest.json";
  if (!status_of(manifest)) return fmt::print("skipped: no corpus at {}\n", corpus_folder().native());
  const auto entries = nlohmann::json::parse(read_file(manifest));
  CHECK(!entries.empty());
  for (const auto& entry : entries) {
    SUBCASE(entry.at("path").get<std::string>().c_str()) {
      check_entry(entry, Storage::chunked);
      check_entry(entry, Storage::mapped);
    }
  }
}

}  // namespace tstore::testing
