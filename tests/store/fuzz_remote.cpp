// Any bytes as a remote's HEAD and as a map. Then as changes to a sound manifest, map and payload, which are read and
// pulled: each 3 bytes give a place and what to put there.
#include "index/key.hpp"
#include "tests/store/forged_remote.hpp"
#include "tests/support/scratch_folder.hpp"

using namespace tstore;

namespace {

void allow_errors(FunctionRef<void()> call) try {
  call();
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): only a crash is a fault.
}

std::string changed(std::string bytes, std::string_view changes, std::size_t first_place) {
  for (; changes.size() >= 3; changes.remove_prefix(3)) {
    const std::size_t place = load<std::uint16_t>(bytes_of(changes).data()) % 1024;
    if (place >= first_place && place - first_place < bytes.size()) bytes[place - first_place] = changes[2];
  }
  return bytes;
}

void read_and_pull(std::string_view changes) {
  const testing::ScratchFolder folder;
  testing::ForgedRemote forged(folder / "remote");
  const std::string place = index::number_key(0);
  const Extent payload = forged.add(changed(std::string(16, '\0'), changes, 0));
  Manifest manifest = testing::plain_manifest();
  const Extent map = forged.add(changed(encode_map({{place, payload}}), changes, 16));
  for (auto& [name, entry] : manifest.entries) entry.maps = {{place, map}};
  manifest.entries["r"].maps = {{place + place, forged.add(encode_map({{place + place, payload}}))}};
  const std::string bytes = changed(manifest.encode(), changes, 80);
  const Manifest parsed = Manifest::decode(bytes, 1);
  forged.publish(bytes);

  const Store remote = Store::open(forged.objects);
  allow_errors([&] { static_cast<void>(remote.verify()); });
  for (const std::string& name : remote.keys()) allow_errors([&] { static_cast<void>(remote.info(name)); });
  // A large tensor is no fault, but would take all the time.
  for (const auto& [name, entry] : parsed.entries) {
    if (entry.tensor.nbytes() > 1 << 20 || element_count(entry.tensor.chunks) > 1 << 16) return;
  }
  for (const std::string& name : remote.keys()) {
    allow_errors([&] {
      parsed.find(name)->tensor.is_ragged() ? static_cast<void>(Ragged(remote[name]).read())
                                            : static_cast<void>(remote[name].read());
    });
  }
  pull(forged.objects, folder / "copy", {}, {.sync = false, .threads = 1});
  static_cast<void>(Store::open(folder / "copy").verify());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  allow_errors([&] {
    WireWriter head;
    head.raw(bytes_of("tstore remote\n")).field<std::uint32_t>(2).raw(bytes_of(input));
    static_cast<void>(Head::decode(finish_with_checksum(head)).encode());
  });
  allow_errors([&] { static_cast<void>(Manifest::decode(input, 1)); });
  allow_errors([&] { static_cast<void>(decode_map(bytes_of(input))); });
  allow_errors([&] { read_and_pull(input); });
  return 0;
}
