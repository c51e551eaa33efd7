// The two steps of make_format_2.py that Python cannot take: `format_2_steps first|last STORE`.
#include <csignal>
#include <iostream>

#include <tstore/tstore.hpp>

#include "mmap/file.hpp"
#include "tests/compatibility/inverted_codec.hpp"

namespace {

using namespace tstore;

void create_with_custom_codec(const Path& path) {
  testing::register_inverted_codec();
  Store::open(path, {.mode = Mode::create_new})
      .create("custom", {.data = std::vector<std::int32_t>{1, -2, 3}, .chunks = {2}, .codec = "inverted"});
}

/// The first write to the journal after a commit is its seal, and the second starts the upkeep.
void die_after_next_commit() {
  set_file_hook([has_committed = false, writes = 0](const FileEvent& event) mutable {
    has_committed |= event.call == FileCall::committed;
    const bool counts = has_committed && event.call == FileCall::write && event.path.extension() == ".log";
    return counts && ++writes == 2 ? raise(SIGKILL) : 0;
  });
}

/// Only a writer that is killed leaves entries in all of the reclaimer's tables.
void leave_work_undone(const Path& path) {
  const Store store = Store::open(path, {.mode = Mode::read_write});
  const Snapshot before = store.snapshot();
  store["many"].write({Slice{1}}, 0);  // More versions than one commit frees.
  const Tensor abandoned = store.create("abandoned", {.data = View(1), .persistent = false});
  const Snapshot pinned = store.snapshot("first");
  before.close();
  die_after_next_commit();
  store.remove("doomed");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw InvalidArgument("usage: format_2_steps first|last STORE");
  std::string_view(argv[1]) == "first" ? create_with_custom_codec(argv[2]) : leave_work_undone(argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
