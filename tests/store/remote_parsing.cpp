// Manifests and maps that pass their checksums, but that no push wrote.
#include "index/key.hpp"
#include "tests/store/forged_remote.hpp"
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

TEST_CASE("a manifest that describes no possible tensor is refused") {
  using Change = std::function<void(Descriptor&)>;
  const std::vector<std::pair<std::string, Change>> changes{
      {"x", [](Descriptor& tensor) { tensor.name = "a\nb"; }},
      {"x", [](Descriptor& tensor) { tensor.name = "m"; }},
      {"x", [](Descriptor& tensor) { tensor.shape = {-1}; }},
      {"m", [](Descriptor& tensor) { tensor.shape = {INT64_MAX}; }},
      {"x", [](Descriptor& tensor) { tensor.chunks = {0}; }},
      {"x", [](Descriptor& tensor) { tensor.chunks = {1 << 30}; }},
      {"x", [](Descriptor& tensor) { tensor.dims = {"\xff"}; }},
      {"x", [](Descriptor& tensor) { tensor.codec = "\x1b[2J"; }},
      {"x", [](Descriptor& tensor) { tensor.codec = "float16"; }},
      {"x", [](Descriptor& tensor) { tensor.fill_value[9] = std::byte{1}; }},
      {"x", [](Descriptor& tensor) { tensor.persistent = false; }},
      {"r",
       [](Descriptor& tensor) {
         tensor.chunks = {1, 1};
       }},
      {"r", [](Descriptor& tensor) { tensor.shape = tensor.chunks = {2}; }},
      {"r",
       [](Descriptor& tensor) {
         tensor.dims = {"row", ""};
       }},
      {"r", [](Descriptor& tensor) { tensor.values = 0; }},
      {values_name("r"), [](Descriptor& tensor) { tensor.dtype = DType::int8; }},
      {values_name("r"),
       [](Descriptor& tensor) { tensor.shape = tensor.chunks = Shape::filled(max_rank, 1), tensor.shape[1] = 0; }}};
  CHECK(Manifest::decode(plain_manifest().encode(), 1).entries.size() == 4);
  for (std::size_t n = 0; n < changes.size(); ++n) {
    CAPTURE(n);
    Manifest manifest = plain_manifest();
    changes[n].second(manifest.entries.at(changes[n].first).tensor);
    CHECK_THROWS_AS(static_cast<void>(Manifest::decode(manifest.encode(), 1)), Corrupt);
  }
}

TEST_CASE("a map with a chunk outside its tensor is neither read nor pulled") {
  for (const int coordinate : {1, 2}) {
    const ScratchFolder folder;
    ForgedRemote forged(folder / "remote");
    Manifest manifest = plain_manifest();
    const std::string place = index::number_key(coordinate);
    manifest.entries["x"].maps = {{place, forged.add(encode_map({{place, forged.add(std::string(16, '\0'))}}))}};
    forged.publish(manifest.encode());
    CHECK(Store::open(forged.objects).verify().empty() == (coordinate == 1));
    const std::string error = error_of([&] { pull(forged.objects, folder / "copy"); });
    CHECK((coordinate == 1 ? error.empty() : mentions(error, "does not fit")));
  }
}

}  // namespace
}  // namespace tstore::testing
