#include "store/engine/file_maps.hpp"

#include <algorithm>

namespace tstore {
namespace {

// Linux allows a process about 65,000 mappings.
constexpr std::size_t max_mappings = 4096;
// Files only grow, so each is mapped with room to do so.
constexpr std::uint64_t least_room = 16 << 20;

}  // namespace

FileMaps::Mapped FileMaps::get(DataFile kind, Id id, std::uint64_t size, Mapping::Access access) {
  const std::lock_guard guard(mutex_);
  if (const auto found = entries_.find(id); found != entries_.end()) {
    Entry& entry = found->second;
    entry.last_use = ++uses_;
    if (entry.mapped.size >= size && (entry.access == access || access == Mapping::Access::read)) return entry.mapped;
  }
  try {
    return refresh(kind, id, access);
  } catch (const NotFound&) {
    entries_.erase(id);
    return {};
  }
}

FileMaps::Mapped FileMaps::refresh(DataFile kind, Id id, Mapping::Access access) {
  const File file = open(kind, id, access);
  const FileStatus status = file.status();
  if (const auto found = entries_.find(id); found != entries_.end()) {
    Entry& entry = found->second;
    const bool allows = entry.access == access || access == Mapping::Access::read;
    // On overlayfs, a segment that has grown may be a copy under the same identity.
    const bool same = entry.identity == status.identity && !(on_overlay_ && kind == DataFile::segment);
    if (allows && same && entry.mapped.mapping->bytes().size() >= status.size) {
      entry.mapped.size = status.size;
      return entry.mapped;
    }
    entries_.erase(found);
  }
  if (entries_.size() >= max_mappings)
    std::erase_if(entries_, [&](const auto& entry) { return uses_ - entry.second.last_use >= max_mappings * 7 / 8; });
  const std::uint64_t reach = status.size + std::max(status.size / 4, least_room);
  // A child would never unmap it, and so keep its disk space for good.
  Mapped mapped{std::make_shared<const Mapping>(file, reach, access, File::InChild::closed), status.size};
  entries_.emplace(id, Entry{mapped, kind, access, status.identity, ++uses_});
  return mapped;
}

File FileMaps::open(DataFile kind, Id id, Mapping::Access access) const {
  Path path = folder_.file(kind, id);
  const bool copies_now = on_overlay_ && kind == DataFile::mapped && may_write(path) &&
                          !status_of(path).value_or(FileStatus{}).marked_read_only;
  return {std::move(path), access == Mapping::Access::write || copies_now ? File::Access::write : File::Access::read};
}

void FileMaps::check_written(Id id) {
  std::unique_lock guard(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second.access != Mapping::Access::write) return;
  const Entry entry = found->second;
  guard.unlock();
  if (const int error = entry.mapped.mapping->sync()) fail_system(error, "sync", folder_.file(entry.kind, id).native());
}

void FileMaps::forget(Id id) {
  const std::lock_guard guard(mutex_);
  entries_.erase(id);
}

void FileMaps::forget_if(FunctionRef<bool(DataFile, Id)> is_gone) {
  const std::lock_guard guard(mutex_);
  std::erase_if(entries_, [&](const auto& entry) { return is_gone(entry.second.kind, entry.first); });
}

void FileMaps::distrust() {
  const std::lock_guard guard(mutex_);
  for (auto& [id, entry] : entries_) entry.mapped.size = 0;
}

}  // namespace tstore
