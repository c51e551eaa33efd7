// Any bytes as an index file: the readers of its pages may refuse them, but never leave them.
#include <vector>

#include "index/page_reader.hpp"
#include "index/salvage.hpp"

using namespace tstore;
using namespace tstore::index;

namespace {

void read_as_readers_do(Bytes file) try {
  const MetaPage meta(file.data());
  const Pages pages{file, MetaPage::least_page_size};
  for (const Tree& tree : Tables::read(pages, meta.tables()).trees) {
    PageCursor cursor(pages, tree);
    for (bool more = cursor.seek({}); more; more = cursor.next())
      static_cast<void>(checksum(bytes_of(cursor.node().value)));
    cursor.check_around("\1\5");
    static_cast<void>(cursor.count_nodes());
    PageWalk(pages).walk_branches(tree);
  }
} catch (const BadPage&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  const auto* start = reinterpret_cast<const std::byte*>(data);
  const std::vector<std::byte> file(start, start + size);  // Aligned, as a mapping is.
  if (size >= MetaPage::least_page_size) read_as_readers_do(file);
  Salvage salvage(file);
  salvage.visit_reachable([](Table, const Entry&) {});
  salvage.visit_leftovers([](Table, const Entry&) {});
  return 0;
} catch (const Error&) {
  return 0;
}
