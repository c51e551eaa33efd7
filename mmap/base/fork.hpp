// State that belongs to one process, and must not be used or destroyed by a forked child.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace tstore {

/// Differs between a process and every child that it forks.
[[nodiscard]] std::uint64_t fork_epoch() noexcept;

/// Holds off fork(), so that what it guards is whole in the child. Keep it briefly, and take no other lock under it.
[[nodiscard]] std::unique_lock<std::mutex> hold_off_fork();

/// Makes every forked child close `descriptor`, or stops that. Call both under hold_off_fork().
void close_in_children(int descriptor);
void stop_closing_in_children(int descriptor) noexcept;

/// One default-constructed T per process. A child abandons its parent's T, whose mutexes may be held by threads that
/// did not survive the fork, and gets a new one.
template <class T>
class PerProcess {
 public:
  constexpr PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    const Slot* slot = slot_.load(std::memory_order_acquire);
    if (is_ours(slot)) delete slot;
  }

  [[nodiscard]] T& get() const {
    Slot* slot = slot_.load(std::memory_order_acquire);
    if (is_ours(slot)) return slot->value;
    auto fresh = std::make_unique<Slot>();
    if (slot_.compare_exchange_strong(slot, fresh.get(), std::memory_order_acq_rel)) slot = fresh.release();
    return slot->value;
  }
  T* operator->() const { return &get(); }

 private:
  struct Slot {
    std::uint64_t epoch = fork_epoch();
    T value{};
  };
  static bool is_ours(const Slot* slot) { return slot != nullptr && slot->epoch == fork_epoch(); }

  mutable std::atomic<Slot*> slot_{nullptr};
};

/// The process's one T. It is never destroyed, so threads and static objects may use it during exit.
template <class T>
[[nodiscard]] T& process_wide() {
  union Undying {
    constexpr Undying() : state() {}
    ~Undying() {}
    PerProcess<T> state;
  };
  static constinit Undying undying;
  return undying.state.get();
}

}  // namespace tstore
