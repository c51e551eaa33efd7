#include "index/journal/journal_folder.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "index/journal/blocks.hpp"
#include "mmap/permissions.hpp"

namespace tstore::index {
namespace {

bool has_committed_frame(const Path& log, std::uint64_t offset, std::optional<std::uint64_t> link) try {
  const auto file = open_if_there(log, File::Access::read);
  if (!file) return false;
  for (BlockReader blocks(*file, offset, link); blocks.skip();) {
    if (blocks.header().is_last) return blocks.is_sealed();
  }
  return false;
} catch (const Corrupt&) {
  return false;  // A writer has just cut off a frame that was never committed.
}

}  // namespace

std::vector<std::uint64_t> JournalFolder::numbers() const {
  std::set<std::uint64_t> found;
  for (const std::string& name : list_folder(path())) {
    std::uint64_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (name == log(number).filename() || name == checkpoint(number).filename()) found.insert(number);
  }
  return {found.begin(), found.end()};
}

File JournalFolder::create(const Path& file) const {
  if (!status_of(path()) && make_folder(path())) permit_like(path(), index_.parent_path());
  if (status_of(file)) remove_file(file);
  return create_like(file, index_);
}

void JournalFolder::remove(std::uint64_t number) const {
  // In this order, so that no checkpoint is ever without its log.
  remove_file(checkpoint(number));
  remove_file(log(number));
}

void JournalFolder::sync(const JournalPosition& position) const {
  if (position.is_broken) return;
  if (const auto file = open_if_there(log(position.log), File::Access::read)) file->sync();
  // Taking its checkpoint syncs a log's name. Until then, it also depends on the log before it.
  if (status_of(checkpoint(position.log)) || !status_of(path())) return;
  if (const auto file = open_if_there(log(position.log - 1), File::Access::read)) file->sync();
  sync_folder(path());
}

bool JournalFolder::is_ahead_of(const JournalPosition& position) const {
  if (!position.is_broken && has_committed_frame(log(position.log), position.next, position.link)) return true;
  return std::ranges::any_of(numbers(), [&](std::uint64_t number) {
    return number > position.log && (status_of(checkpoint(number)) || has_committed_frame(log(number), 0, {}));
  });
}

}  // namespace tstore::index
