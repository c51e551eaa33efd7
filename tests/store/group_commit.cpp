// Threads that commit at once share an index write.
#include <future>
#include <thread>

#include "store/runtime/commit_lock.hpp"
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

struct Group : NewStore {
  Group() : NewStore({.sync = true}) {
    for (const char* name : {"a", "b", "c"}) store.create(name, {.data = Ints{0, 0}, .chunks = {10}});
  }

  /// Holds the commits up until all are ready. Returns the error of each, and counts the index writes.
  Names run_together(const std::vector<std::function<void()>>& changes, int refusal = 0) {
    const Folder files(path);
    const auto shared = SharedStore::open(files, files.open({}));
    const ScopedFileHook hook(
        [&](const FileEvent& event) { return event.call == FileCall::commit && ++commits == 1 ? refusal : 0; });
    std::vector<std::future<std::string>> threads;
    threads.reserve(changes.size());
    SharedStore::CommitQueue& queue = shared->commit_queue;
    std::unique_lock guard(queue.mutex);
    queue.has_leader = true;
    guard.unlock();
    for (const auto& change : changes) threads.push_back(std::async(std::launch::async, error_of, change));
    const auto has_ended = [](const auto& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    };
    for (guard.lock(); queue.waiting.size() < changes.size() && std::ranges::none_of(threads, has_ended);
         guard.lock()) {
      guard.unlock();
      std::this_thread::yield();
    }
    queue.has_leader = false;
    queue.changed.notify_all();
    guard.unlock();
    Names errors;
    errors.reserve(threads.size());
    for (auto& thread : threads) errors.push_back(thread.get());
    return errors;
  }

  std::function<void()> appending(const char* name) {
    return [this, name] { store[name].append(1); };
  }

  std::atomic<int> commits = 0;
};

/// On a busy machine a thread can tire of waiting for the others, and go alone.
void until_shared(const std::function<bool(Group&)>& check) {
  for (int tries = 0; tries < 50; ++tries) {
    Group group;
    if (check(group)) return;
  }
  FAIL("no commits were shared");
}

TEST_CASE("appends to three tensors take one index write, and a generation each") {
  until_shared([](Group& g) {
    const Generation before = g.store.generation();
    CHECK(g.run_together({g.appending("a"), g.appending("b"), g.appending("c")}) == Names(3));
    CHECK(g.store.generation() == before + 3);
    for (const char* name : {"a", "b", "c"}) CHECK(values(g.store[name]) == Ints{0, 0, 1});
    return g.commits == 1;
  });
}

TEST_CASE("if the shared write fails, each thread is told, and none of its rows is there") {
  until_shared([](Group& g) {
    const Names names{"a", "b", "c"};
    const Names errors = g.run_together({g.appending("a"), g.appending("b"), g.appending("c")}, EIO);
    for (std::size_t i = 0; i < 3; ++i) {
      CHECK(g.store[names[i]].size() == (errors[i].empty() ? 3 : 2));
      CHECK((errors[i].empty() || mentions(errors[i], "'" + names[i] + "'")));
    }
    return std::ranges::count(errors, "") == 0;
  });
}

TEST_CASE("within a group, writes to one chunk are merged, and a conflict fails only its own transaction") {
  until_shared([](Group& g) {
    const auto increment = [&] {
      Transaction transaction = g.store.transaction();
      transaction["c"].write({0}, values(transaction["c"])[0] + 1);
      transaction.commit();
    };
    const Names errors = g.run_together({[&] { g.store["a"].write({0}, 1); }, [&] { g.store["a"].write({1}, 2); },
                                         g.appending("a"), increment, increment});
    const auto failed = std::ranges::count_if(errors, [](const std::string& error) { return !error.empty(); });
    CHECK(values(g.store["a"]) == Ints{1, 2, 1});
    CHECK(values(g.store["c"])[0] == 2 - failed);
    CHECK(g.store.verify().empty());
    return failed == 1 && g.commits < 4;
  });
}

}  // namespace
}  // namespace tstore::testing
