#include "mmap/base/fork.hpp"

#include <pthread.h>
#include <unistd.h>

#include <vector>

namespace tstore {
namespace {

constinit std::atomic<std::uint64_t> epoch{0};
constinit std::mutex fork_mutex;
// Never freed: static objects may close their files during exit.
constinit std::vector<int>* private_descriptors = nullptr;

void enter_child() {
  // Closing drops only this process's reference. Unlocking would release the parent's locks too.
  if (private_descriptors != nullptr) {
    for (const int descriptor : *private_descriptors) close(descriptor);
    private_descriptors->clear();
  }
  epoch.fetch_add(1, std::memory_order_relaxed);
  fork_mutex.unlock();
}

[[gnu::constructor(101)]] void watch_forks() {
  pthread_atfork([] { fork_mutex.lock(); }, [] { fork_mutex.unlock(); }, enter_child);
}

}  // namespace

std::uint64_t fork_epoch() noexcept { return epoch.load(std::memory_order_relaxed); }

std::unique_lock<std::mutex> hold_off_fork() { return std::unique_lock(fork_mutex); }

void close_in_children(int descriptor) {
  if (private_descriptors == nullptr) private_descriptors = new std::vector<int>;
  private_descriptors->push_back(descriptor);
}

void stop_closing_in_children(int descriptor) noexcept { std::erase(*private_descriptors, descriptor); }

}  // namespace tstore
