#include "store/runtime/connection.hpp"

#include "mmap/base/log.hpp"
#include "mmap/base/parallel.hpp"

namespace tstore {

Connection::Connection(std::shared_ptr<SharedStore> store, const OpenOptions& options)
    : options(options),
      patience{options.busy_timeout, options.check_interrupt},
      threads(options.threads == 0 ? available_threads() : std::min(options.threads, available_threads())),
      cache(options.cache_bytes),
      store_(std::move(store)) {}

Connection::~Connection() {
  try {
    sync_written();
  } catch (const std::exception& error) {
    log(LogLevel::warn, "{}", error.what());
  }
}

std::shared_ptr<Connection::Hold> Connection::hold_on(Id tensor) {
  const std::lock_guard guard(mutex_);
  if (holds_.size() >= holds_to_prune_at_) {
    std::erase_if(holds_, [](const auto& entry) { return entry.second.expired(); });
    holds_to_prune_at_ = 2 * (holds_.size() + 1);
  }
  std::shared_ptr<Hold> hold = holds_[tensor].lock();
  if (!hold) holds_[tensor] = hold = std::make_shared<Hold>(Hold{tensor});
  return hold;
}

void Connection::become_holder(Hold& hold) {
  const std::lock_guard guard(mutex_);
  if (!hold.lock) hold.lock = store_->locks->share(lock_byte::owner(hold.tensor));
}

bool Connection::join_holders(Hold& hold) {
  const std::lock_guard guard(mutex_);
  if (hold.lock) return true;
  Lock lock = store_->locks->share(lock_byte::owner(hold.tensor));
  // Looking only after locking leaves no moment at which a writer could find the tensor abandoned.
  if (lock.is_shared()) hold.lock = std::move(lock);
  return static_cast<bool>(hold.lock);
}

void Connection::release_holds() {
  const std::lock_guard guard(mutex_);
  for (const auto& [tensor, hold] : std::exchange(holds_, {})) {
    if (const auto held = hold.lock()) held->lock.release();
  }
}

void Connection::note_written(Id tensor) {
  if (!store_->format.sync) return;
  const std::lock_guard guard(mutex_);
  written_.insert(tensor);
}

void Connection::sync_written() {
  std::unique_lock guard(mutex_);
  const std::set<Id> written = std::exchange(written_, {});
  guard.unlock();
  for (const Id tensor : written) {
    try {
      if (!store_->maps.sync_if_mapped(tensor))
        File(store_->folder.file(DataFile::mapped, tensor), File::Access::read).sync();
    } catch (const NotFound&) {  // NOLINT(bugprone-empty-catch): it has been deleted.
    }
  }
}

}  // namespace tstore
