#include "store/commit/length_locks.hpp"

#include "mmap/base/text.hpp"

namespace tstore {
namespace {

using namespace std::chrono_literals;

constexpr auto deadlock_timeout = 400ms;
constexpr auto poll_interval = 300us;

}  // namespace

bool LengthLocks::try_acquire(SharedStore& store, Id tensor) {
  if (locks_.contains(tensor)) return true;
  Lock lock = store.locks->try_lock(lock_byte::length(tensor), LockKind::exclusive);
  return lock && locks_.emplace(tensor, std::move(lock)).second;
}

void LengthLocks::acquire(Connection& connection, const Descriptor& tensor) {
  const auto start = std::chrono::steady_clock::now();
  const auto patience = locks_.empty() ? connection.options.busy_timeout
                                       : duration_cast<std::chrono::milliseconds>(jittered(deadlock_timeout));
  while (true) {
    if (try_acquire(connection.store(), tensor.id)) return;
    if (duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start) >= patience) break;
    connection.check_interrupt();
    std::this_thread::sleep_for(jittered(poll_interval));
  }
  if (!locks_.empty()) {
    refused_ = tensor;
    fail<Conflict>("another transaction is changing the length of {}; run this one again",
                   quote(shown_name(tensor.name)));
  }
  fail<Busy>("another writer has been changing its length for {} ms; try again once it has committed",
             patience.count());
}

bool LengthLocks::wait_for_refused(Connection& connection) {
  const std::optional<Descriptor> tensor = std::exchange(refused_, std::nullopt);
  if (!tensor) return false;
  locks_.clear();
  acquire(connection, *tensor);
  return true;
}

}  // namespace tstore
