#include "store/runtime/shared_store.hpp"

#include <condition_variable>
#include <map>

#include "mmap/base/fork.hpp"
#include "mmap/filesystem.hpp"
#include "store/runtime/commit_lock.hpp"

namespace tstore {
namespace {

/// By the identity of the index file. An empty entry is being opened or closed.
struct OpenStores {
  using Key = std::pair<std::uint64_t, std::uint64_t>;

  void erase(const Key& key) {
    const std::lock_guard guard(mutex);
    stores.erase(key);
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::map<Key, std::weak_ptr<SharedStore>> stores;
};

std::shared_ptr<LockTable> open_locks(const Folder& folder, bool writable, bool on_network) {
  try {
    return std::make_shared<LockTable>(folder.locks(), writable ? File::Access::write : File::Access::read, on_network);
  } catch (const NotFound&) {
    // A new file would not exclude processes that still hold the old one.
    fail<Corrupt>("'{}' is missing; stop every program that uses the store, then run `tstore repair`",
                  folder.locks().native());
  }
}

}  // namespace

std::shared_ptr<SharedStore> SharedStore::open(const Folder& folder, const FormatFile& format) {
  const FileIdentity identity = index::Database::examine(folder.path()).identity;
  const OpenStores::Key key{identity.device, identity.inode};
  auto& open_stores = process_wide<OpenStores>();
  {
    std::unique_lock guard(open_stores.mutex);
    while (!open_stores.stores.try_emplace(key).second) {
      if (auto store = open_stores.stores[key].lock()) {
        guard.unlock();
        store->check_still_at(folder);
        return store;
      }
      open_stores.changed.wait(guard);
    }
  }

  SharedStore* opened = nullptr;
  try {
    opened = new SharedStore(folder.bound_to(identity), format);
  } catch (...) {
    open_stores.erase(key);
    throw;
  }
  std::shared_ptr<SharedStore> store(opened, [key, epoch = fork_epoch()](const SharedStore* closing) {
    if (epoch != fork_epoch()) return;
    delete closing;
    process_wide<OpenStores>().erase(key);
  });
  const std::lock_guard guard(open_stores.mutex);
  open_stores.stores[key] = store;
  open_stores.changed.notify_all();
  return store;
}

SharedStore::SharedStore(const Folder& folder, const FormatFile& format)
    : folder(folder),
      format(format),
      on_network(network_filesystem(folder.path()).has_value()),
      writable(!on_network && may_write(index::Database::file_in(folder.path())) && may_write(folder.locks())),
      locks(open_locks(folder, writable, on_network)),
      database(open_database()) {}

index::Database SharedStore::open_database() const {
  Lock no_writers;
  const auto exclude_writers = [&] {
    no_writers = locks->try_lock(lock_byte::commit, LockKind::shared);
    return static_cast<bool>(no_writers);
  };
  if (on_network && !Patience().wait_until(exclude_writers)) fail<Busy>("a writer has not finished its commit");
  return {folder.path(), {format.sync, format.short_id()}, *this};
}

void SharedStore::take_turn_to_open(FunctionRef<void()> open) const {
  Lock turn;
  const auto take_turn = [&] {
    turn = locks->try_lock(lock_byte::opening, LockKind::exclusive);
    return static_cast<bool>(turn);
  };
  if (!Patience().wait_until(take_turn)) fail<Busy>("another process has not finished opening the index");
  open();
}

void SharedStore::announce_commit(std::uint64_t id, FunctionRef<void()> commit) const {
  const Lock announced = locks->try_lock(lock_byte::committing(id), LockKind::exclusive);
  commit();
}

bool SharedStore::is_committing(std::uint64_t id) const {
  return !on_network && locks->is_locked_alone(lock_byte::committing(id));
}

void SharedStore::check_still_at(const Folder& opened) {
  const auto here = status_of(folder.path());
  if (!here || here->identity != status_of(opened.path()).value_or(FileStatus{}).identity) {
    fail<Busy>("this process has it open as '{}', and it was moved or hard-linked since; close those handles first",
               folder.path().native());
  }
  look_again();
}

void SharedStore::look_again() {
  std::optional<CommitLock> no_writers;
  if (on_network) no_writers.emplace(*this, Patience());
  last_seen.commit_id = 0;
  database.look_again();
  maps.recheck_on_next_use();
}

}  // namespace tstore
