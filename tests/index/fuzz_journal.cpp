// Any bytes as a checkpoint and two logs. The first 4 bytes say where to part them.
#include "index/journal/replay.hpp"
#include "mmap/base/checksum.hpp"
#include "tests/support/scratch_folder.hpp"

using namespace tstore;
using namespace tstore::index;

namespace {

/// Gives each block its checksum, and the next its link, since random bytes would never get past those.
void make_plausible(std::string& bytes, std::uint64_t& link) {
  auto* const start = reinterpret_cast<std::byte*>(bytes.data());
  for (std::size_t at = 0; at + 48 <= bytes.size();) {
    const std::size_t end = at + 40 + load<std::uint32_t>(start + at + 8);
    if (end + 8 > bytes.size() || start[at + 15] != std::byte{0}) return;
    store_at(start + at, link);
    store_at(start + end, link = checksum({start + at, end - at}));
    at = end + 8;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  static const testing::ScratchFolder store;
  static const File index(store / "index.mdb", File::Access::create_new);
  const JournalFolder folder(index.path());
  WireReader input({reinterpret_cast<const std::byte*>(data), size}, "the input");
  const std::array<std::size_t, 3> sizes{input.field<std::uint16_t>(), input.field<std::uint16_t>(), size};
  const std::array paths{folder.checkpoint(1), folder.log(1), folder.log(2)};
  std::uint64_t link = 0;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    std::string bytes(text_of(input.take(std::min(sizes[i], input.rest().size()))));
    make_plausible(bytes, link);
    folder.create(paths[i]).write(0, bytes_of(bytes));
  }
  static_cast<void>(folder.is_ahead_of({.log = 1, .is_broken = false}));
  if (const auto run = JournalRun::find(folder, std::nullopt))
    run->replay(
        folder, [](const Change& change) { static_cast<void>(checksum(bytes_of(change.value.value_or(change.key)))); },
        [](std::uint64_t) {});
  return 0;
} catch (const Error&) {
  return 0;
}
