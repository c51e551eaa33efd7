#include "store/disk/file_maps.hpp"

#include <algorithm>

#include "mmap/base/machine.hpp"
#include "mmap/filesystem.hpp"

namespace tstore {
namespace {

// Linux allows a process about 65,000 mappings.
constexpr std::size_t max_mappings = 4096;
// Files only grow, so each is mapped with room to do so.
constexpr std::uint64_t least_room = 16 << 20;
constexpr std::uint64_t least_room_if_limited = 4 << 20;

std::optional<std::uint64_t> share_of_address_space() {
  const auto limit = address_space_limit();
  return limit ? std::optional(*limit / 4) : std::nullopt;
}

}  // namespace

FileMaps::FileMaps(const Folder& folder)
    : folder_(folder), on_overlay_(is_on_overlay(folder.path())), max_bytes_(share_of_address_space()) {}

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
  const std::uint64_t reach =
      status.size + (max_bytes_ ? least_room_if_limited : std::max(status.size / 4, least_room));
  make_room_for(reach);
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

std::uint64_t FileMaps::mapped_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& [id, entry] : entries_) bytes += entry.mapped.mapping->bytes().size();
  return bytes;
}

void FileMaps::make_room_for(std::uint64_t bytes) {
  while (max_bytes_ && !entries_.empty() && mapped_bytes() + bytes > *max_bytes_)
    entries_.erase(std::ranges::min_element(entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
}

bool FileMaps::has_room_for(Id segment) {
  if (!max_bytes_) return true;
  const std::lock_guard guard(mutex_);
  if (entries_.contains(segment)) return true;
  const std::uint64_t size = status_of(folder_.file(DataFile::segment, segment)).value_or(FileStatus{}).size;
  return mapped_bytes() + size + least_room_if_limited <= *max_bytes_;
}

bool FileMaps::sync_if_mapped(Id id) {
  std::unique_lock guard(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second.access != Mapping::Access::write) return false;
  const Entry entry = found->second;
  guard.unlock();
  const Path path = folder_.subfolder(entry.kind) / Folder::file_name(entry.kind, id);
  const int refusal = announce({FileCall::sync, path});
  if (const int error = refusal != 0 ? refusal : entry.mapped.mapping->sync())
    fail_system(error, "sync", path.native());
  return true;
}

void FileMaps::keep_open(Id id, Open open) {
  const std::lock_guard guard(mutex_);
  if (!entries_.contains(id)) return;  // It may have been forgotten while it was taken.
  open_id_ = id;
  open_file_ = std::move(open);
}

std::optional<FileMaps::Open> FileMaps::take_open(Id id) {
  const std::lock_guard guard(mutex_);
  return id == open_id_ ? std::exchange(open_file_, std::nullopt) : std::nullopt;
}

void FileMaps::forget(Id id) {
  const std::lock_guard guard(mutex_);
  if (id == open_id_) open_file_.reset();
  entries_.erase(id);
}

void FileMaps::forget_if(FunctionRef<bool(DataFile, Id)> is_gone) {
  const std::lock_guard guard(mutex_);
  open_file_.reset();
  std::erase_if(entries_, [&](const auto& entry) { return is_gone(entry.second.kind, entry.first); });
}

void FileMaps::recheck_on_next_use() {
  const std::lock_guard guard(mutex_);
  open_file_.reset();
  for (auto& [id, entry] : entries_) entry.mapped.size = 0;
}

}  // namespace tstore
