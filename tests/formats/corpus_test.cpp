// Files that other projects wrote, against the hashes in their manifest.
#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tests/formats/files.hpp"
#include "tests/formats/shared_data.hpp"
#include "tools/formats/base/format.hpp"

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

/// The manifest lists datasets as HDF5 stores them: MATLAB's axes in reverse, and its empty arrays as their extents.
View as_stored(const Tensor& tensor) {
  if (!tensor.attr("MATLAB_class")) return tensor.read();
  const Shape shape = tensor.shape();
  return tensor.size() == 0 ? View(Integers(shape.begin(), shape.end())).copy(DType::uint64)
                            : tensor.read().transpose().copy();
}

/// It also lists, as arrays of zeros, NetCDF's dimensions that have no variable.
bool is_bare_dimension(const FilesFixture& fixture, const std::string& name, const nlohmann::json& array) {
  const auto has_axis = [&](const std::string& key) {
    return std::ranges::count(fixture.store.info(key).dims, name) > 0;
  };
  if (array.at("dtype") != "float32" || std::ranges::none_of(fixture.store.keys(), has_axis)) return false;
  const std::string zeros(array.at("shape").at(0).get<std::size_t>() * sizeof(float), '\0');
  return sha256(fixture.file("elements", zeros)) == array.at("sha256").get<std::string>();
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
  options.partial = true;
  try {
    import_file(fixture.store, path, options);
  } catch (const Unsupported& error) {
    REQUIRE_MESSAGE(arrays.empty(), std::string(error.what()));
    said += error.what();
  }
  // The manifest has no hashes for what is not plain numbers. Each of those is stored, or else named.
  std::size_t expected = 0;
  for (const std::string& name : entry.at("unsupported").get<Names>()) {
    const Names only{name.empty() ? path.stem().native() : name};
    const auto stored = std::ranges::count_if(fixture.store.keys(),
                                              [&](const std::string& key) { return formats::is_chosen(key, only); });
    if (stored == 0) check_mentions(said, (name.empty() ? path.filename().native() : "'" + name) + "'");
    expected += stored;
  }
  for (const auto& array : arrays.items()) {
    if (path.extension() == ".nc" && is_bare_dimension(fixture, array.key(), array.value())) continue;
    ++expected;
    const View found = as_stored(fixture.store[array.key().empty() ? path.stem().native() : array.key()]);
    CHECK(std::string(to_string(found.dtype())) == array.value().at("dtype").get<std::string>());
    CHECK(found.shape() == Shape(array.value().at("shape").get<Integers>()));
    const std::string_view bits = text_of({found.data(), static_cast<std::size_t>(found.nbytes())});
    CHECK(sha256(fixture.file("elements", bits)) == array.value().at("sha256").get<std::string>());
  }
  CHECK(fixture.store.keys().size() == expected);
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
