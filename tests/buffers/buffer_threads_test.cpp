// Threads that release or move a buffer while others use it.
#include <doctest/doctest.h>

#include <atomic>
#include <thread>

#include "tests/buffers/buffers.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore::testing {
namespace {

constexpr int size = 20'000;

/// Calls `release` while two threads use a half each, and returns how many of them were stopped by a Stop.
template <class Stop>
int stopped_by(const Buffer& buffer, const std::function<void()>& release) {
  std::atomic<int> started = 0;
  std::atomic<int> stopped = 0;
  const auto use = [&](const Buffer& half) {
    const Calls calls = all_calls(half);
    ++started;
    try {
      while (true) {
        for (const auto& call : calls) call();
      }
    } catch (const Stop&) {
      ++stopped;
    }
  };
  buffer.fill(0);
  std::thread first(use, buffer.view(0, size / 2));
  std::thread second(use, buffer.view(size / 2, size / 2));
  while (started < 2) std::this_thread::yield();
  release();
  first.join();
  second.join();
  return stopped;
}

TEST_CASE("closing a buffer that other threads are using gives them an error") {
  const ScratchFolder folder;
  for (int round = 0; round < 20; ++round) {
    const Buffer buffer =
        round % 2 == 0 ? counting(size) : Buffer::create_file(folder / std::to_string(round), DType::int32, size);
    CHECK(stopped_by<InvalidArgument>(buffer, [&] { buffer.destroy(); }) == 2);
  }
}

TEST_CASE("ending a scope whose buffer other threads are using gives them an error") {
  const Workspace workspace;
  for (int round = 0; round < 20; ++round) {
    std::optional<Workspace::Scope> scope(workspace);
    CHECK(stopped_by<Expired>(scope->allocate(DType::int32, size), [&] { scope.reset(); }) == 2);
  }
  CHECK(workspace.stats().bytes_in_use == 0);
}

TEST_CASE("no write is lost while another thread reallocates") {
  const Buffer buffer = counting(size);
  const Buffer view = buffer.view(0, size);
  std::atomic<bool> done = false;
  std::thread mover([&] {
    for (int extra = 1; extra <= 1000; ++extra) buffer.reallocate(size + extra);
    done = true;
  });
  int lost = 0;
  for (int round = 0; !done || round == 0; ++round) {
    view.fill(round);
    lost += ints(view) != Ints(size, round);
  }
  mover.join();
  CHECK(lost == 0);
}

TEST_CASE("threads that share a scope get separate memory") {
  const Workspace workspace;
  const Workspace::Scope scope(workspace);
  std::atomic<int> mixed_up = 0;
  const auto work = [&](int mark) {
    for (int round = 1; round <= 2000; ++round) {
      const Buffer buffer = scope.allocate(DType::int32, round);
      buffer.fill(mark);
      mixed_up += ints(buffer) != Ints(round, mark);
    }
  };
  std::thread other(work, 1);
  work(2);
  other.join();
  CHECK(mixed_up == 0);
}

}  // namespace
}  // namespace tstore::testing
