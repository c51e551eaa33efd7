#include "tools/remote/retries.hpp"

#include <algorithm>
#include <charconv>
#include <condition_variable>
#include <random>

namespace tstore::remote {

bool may_pass(const Reply& reply) {
  if (reply.fault != Reply::Fault::none)
    return reply.fault == Reply::Fault::unreachable || reply.fault == Reply::Fault::passing;
  if (reply.status == 501 || reply.status == 505 || reply.status == 507) return false;
  return reply.status >= 500 || reply.status == 408 || reply.status == 409 || reply.status == 429;
}

std::chrono::milliseconds pause_after(unsigned tries, const Reply& reply) {
  constexpr std::int64_t first_ms = 100;
  constexpr std::int64_t longest_ms = 20'000;
  const std::int64_t ceiling = std::min(first_ms << std::min(tries - 1, 16U), longest_ms);
  std::random_device random;  // A seeded generator would give forked children the same pauses.
  const std::int64_t drawn = std::uniform_int_distribution(ceiling / 2, ceiling)(random);

  const std::string asked = reply.header("retry-after");
  std::uint32_t seconds = 0;
  std::from_chars(asked.data(), asked.data() + asked.size(), seconds);
  return std::chrono::milliseconds(std::clamp(std::int64_t{seconds} * 1000, drawn, longest_ms));
}

void sleep_unless_stopped(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  throw_if_stopped(stop);
}

}  // namespace tstore::remote
