#include "store/disk/patience.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "mmap/base/machine.hpp"

namespace tstore {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds least_timeout = 1s;
constexpr Clock::duration shortest_pause = 100us;
constexpr Clock::duration longest_pause = 10ms;
// A pause is this part of the time for which the holder has had the lock, and so adds little to the wait.
constexpr int pauses_per_stall = 8;

}  // namespace

bool Patience::wait_until(FunctionRef<bool()> attempt, FunctionRef<std::uint64_t()> progress) const {
  if (attempt()) return true;
  std::uint64_t seen = progress();
  auto since = Clock::now();
  do {
    if (const std::uint64_t latest = progress(); std::exchange(seen, latest) != latest) since = Clock::now();
    const auto stall = Clock::now() - since;
    if (duration_cast<std::chrono::milliseconds>(stall) >= std::max(timeout, least_timeout)) return false;
    if (check_interrupt) check_interrupt();
    std::this_thread::sleep_for(jittered(std::clamp(stall / pauses_per_stall, shortest_pause, longest_pause)));
  } while (!attempt());
  return true;
}

bool Patience::wait_until(FunctionRef<bool()> attempt) const {
  return wait_until(attempt, [] { return 0; });
}

std::chrono::nanoseconds jittered(std::chrono::nanoseconds longest) {
  return longest / 2 + longest / 2 * static_cast<std::uint8_t>(random_number()) / UINT8_MAX;
}

}  // namespace tstore
