#include "store/disk/lock_table.hpp"

#include <algorithm>

namespace tstore {

Lock& Lock::operator=(Lock&& other) noexcept {
  release();
  table_ = std::move(other.table_);
  byte_ = other.byte_;
  return *this;
}

void Lock::release() noexcept {
  const std::shared_ptr<LockTable> table = std::move(table_);
  if (!table) return;
  const std::lock_guard guard(table->mutex_);
  const auto entry = table->held_.find(byte_);
  if (--entry->second.count > 0) return;
  table->held_.erase(entry);
  table->holder_.unlock(byte_);
}

bool Lock::is_shared() const {
  const std::lock_guard guard(table_->mutex_);
  return table_->held_.at(byte_).count > 1 || table_->holder_.find_lock({byte_, 1}).has_value();
}

LockTable::LockTable(const Path& path, File::Access access, bool may_lack_locks)
    : holder_(path, access, File::InChild::closed), prober_(path, File::Access::read, File::InChild::closed) {
  if (!may_lack_locks) return;
  try {
    if (holder_.try_lock(lock_byte::all_tags, LockKind::shared)) holder_.unlock(lock_byte::all_tags);
  } catch (const IoError& error) {
    const std::array unsupported{ENOSYS, ENOLCK, EOPNOTSUPP, EINVAL};
    if (std::ranges::count(unsupported, error.code().value()) == 0) throw;
    has_locks_ = false;
  }
}

std::optional<ByteRange> LockTable::find_lock(ByteRange range) const {
  return has_locks_ && range.size > 0 ? prober_.find_lock(range) : std::nullopt;
}

Lock LockTable::try_lock(std::uint64_t byte, LockKind kind) {
  const std::lock_guard guard(mutex_);
  if (const auto entry = held_.find(byte); entry != held_.end()) {
    if (kind == LockKind::exclusive || entry->second.kind == LockKind::exclusive) return {};
    ++entry->second.count;
  } else {
    if (has_locks_ && !holder_.try_lock(byte, kind)) return {};
    held_.emplace(byte, Holders{kind, 1});
  }
  return {shared_from_this(), byte};
}

Lock LockTable::share(std::uint64_t byte) {
  Lock lock = try_lock(byte, LockKind::shared);
  if (!lock) fail<Busy>("another program has locked '{}'", holder_.path().native());
  return lock;
}

bool LockTable::is_locked(std::uint64_t byte) const { return find_lock({byte, 1}).has_value(); }

bool LockTable::is_locked_alone(std::uint64_t byte) const {
  const auto found = find_lock({byte, 2});
  return found && found->end() == byte + 1;
}

std::vector<std::uint64_t> LockTable::locked_bytes(ByteRange range) const {
  std::vector<std::uint64_t> bytes;
  std::vector<ByteRange> unsearched{range};
  while (!unsearched.empty()) {
    const ByteRange next = unsearched.back();
    unsearched.pop_back();
    const auto found = find_lock(next);
    if (!found) continue;
    // Our own locks merge only where each byte was locked, so a huge one is a whole-file lock by something else.
    if (found->size > UINT32_MAX) fail<Busy>("another program has locked '{}'", holder_.path().native());
    for (std::uint64_t byte = found->offset; byte < found->end(); ++byte) bytes.push_back(byte);
    unsearched.push_back({next.offset, found->offset - next.offset});
    unsearched.push_back({found->end(), next.end() - found->end()});
  }
  std::ranges::sort(bytes);
  return bytes;
}

}  // namespace tstore
