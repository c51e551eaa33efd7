#include "store/engine/context.hpp"

#include "mmap/base/parallel.hpp"

namespace tstore {

Context::Context(std::shared_ptr<Engine> engine, const OpenOptions& options)
    : options(options),
      threads(options.threads == 0 ? available_threads() : std::min(options.threads, available_threads())),
      cache(options.cache_bytes),
      engine_(std::move(engine)) {}

std::shared_ptr<const Lock> Context::hold(Id tensor) { return take_hold(tensor, false); }

std::shared_ptr<const Lock> Context::join_holders(Id tensor) { return take_hold(tensor, true); }

std::shared_ptr<const Lock> Context::take_hold(Id tensor, bool needs_company) {
  const std::lock_guard guard(mutex_);
  std::erase_if(holds_, [](const auto& entry) { return entry.second.expired(); });
  if (auto held = holds_[tensor].lock()) return held;
  auto lock = std::make_shared<Lock>(engine_->locks->share(lock_byte::owner(tensor)));
  // Looking only after locking leaves no moment at which a writer could find the tensor abandoned.
  if (needs_company && !lock->is_shared()) return nullptr;
  holds_[tensor] = lock;
  return lock;
}

void Context::release_holds() {
  const std::lock_guard guard(mutex_);
  for (const auto& [tensor, hold] : std::exchange(holds_, {})) {
    if (const auto lock = hold.lock()) lock->release();
  }
}

void Context::add_transaction(std::thread::id thread) {
  const std::lock_guard guard(mutex_);
  transactions_.insert(thread);
}

void Context::remove_transaction(std::thread::id thread) {
  const std::lock_guard guard(mutex_);
  transactions_.erase(transactions_.find(thread));
}

bool Context::has_transaction(std::thread::id thread) {
  const std::lock_guard guard(mutex_);
  return transactions_.contains(thread);
}

}  // namespace tstore
