// Kills and failed file calls at each step of push, pull and gc.
#include <csignal>
#include <set>

#include "tests/store/child.hpp"
#include "tests/store/remotes.hpp"

namespace tstore::testing {
namespace {

constexpr int kill_instead = -1;

/// Returns false if `work` makes too few file calls to meet the fault.
bool disturb(int fault, int call, const std::function<void()>& work) {
  std::atomic<int> left = call;
  const auto hook = [&](const FileEvent& event) {
    if (event.call == FileCall::lock || (event.call == FileCall::committed && fault != kill_instead) || left-- != 0)
      return 0;
    return fault == kill_instead ? raise(SIGKILL) : fault;
  };
  if (fault == kill_instead) {
    const Child::End end = Child([&] {
                             const ScopedFileHook scoped(hook);
                             work();
                           }).wait();
    REQUIRE((end == Child::End::killed || end == Child::End::succeeded));
    return end == Child::End::killed;
  }
  try {
    const ScopedFileHook scoped(hook);
    work();
  } catch (const IoError&) {
    REQUIRE(left < 0);
  }
  return left < 0;
}

using Disturb = std::function<bool(const std::function<void()>& work)>;

/// A quick run tries one of the three faults at every fourth call, and a long one all at each.
void at_each_call(const std::function<bool(const StoreWithRemote&, const Disturb&)>& trial) {
  constexpr std::array faults{kill_instead, ENOSPC, EIO};
  for (int round = 0; round < rounds(1, 3); ++round) {
    int call = 0;
    for (bool was_disturbed = true; was_disturbed; call += rounds(4, 1)) {
      const int fault = faults.at((call + round) % faults.size());
      CAPTURE(call);
      CAPTURE(fault);
      was_disturbed = trial(StoreWithRemote(), [&](const auto& work) { return disturb(fault, call, work); });
    }
    CHECK(call > 8);
  }
}

TEST_CASE("a push to a folder fails if the new head may not survive a power loss") {
  const StoreWithRemote s;
  s.store.push(s.remote);
  s.change();
  std::atomic<bool> is_replaced = false;
  const ScopedFileHook hook([&](const FileEvent& event) {
    if (event.call == FileCall::rename && event.path.filename().native().starts_with("HEAD")) is_replaced = true;
    return event.call == FileCall::sync_folder && is_replaced.exchange(false) ? EIO : 0;
  });
  CHECK_THROWS_AS(s.store.push(s.remote), IoError);
}

TEST_CASE("a push that fails leaves the old version or the new, and the next sends only the rest") {
  for (const bool is_first : {true, false}) {
    at_each_call([&](const StoreWithRemote& s, const Disturb& disturbed) {
      if (!is_first) s.store.push(s.remote);
      const Model before = observe(s.store);
      s.change();
      const Model after = observe(s.store);
      const bool was_disturbed = disturbed([&] { s.reopen().push(s.watched); });
      if (std::filesystem::exists(s.folder / "remote/HEAD")) {
        const Model found = s.pushed();
        REQUIRE((found == after || (found == before && !is_first)));
      }
      std::set<std::string> arrived;
      s.remote->list("", [&](const std::string& name, std::uint64_t) { return arrived.insert(name).second; }, {});
      s.watched->before = [&](std::string_view call, const std::string& name) {
        CHECK_FALSE((call == "put" && arrived.contains(name)));
      };
      s.store.push(s.watched);
      REQUIRE(s.pushed() == after);
      return was_disturbed;
    });
  }
}

TEST_CASE("a pull that fails leaves no new store or a whole one") {
  at_each_call([](const StoreWithRemote& s, const Disturb& disturbed) {
    s.change();
    s.store.push(s.remote);
    const bool was_disturbed = disturbed([&] { s.pull_copy(); });
    if (std::filesystem::exists(s.copy)) REQUIRE(observe(Store::open(s.copy)) == observe(s.store));
    s.pull_copy();
    REQUIRE(observe(Store::open(s.copy)) == observe(s.store));
    return was_disturbed;
  });
}

TEST_CASE("a pull that fails leaves a store at one of the remote's versions, from which it can pull and push") {
  at_each_call([](const StoreWithRemote& s, const Disturb& disturbed) {
    s.store.push(s.remote);
    s.pull_copy();
    const Model before = observe(s.store);
    s.change();
    s.store.push(s.remote);
    const Model after = observe(s.store);
    const bool was_disturbed = disturbed([&] { s.pull_copy(); });
    const Store copy = Store::open(s.copy, {.mode = Mode::read_write});
    const Model found = observe(copy);
    REQUIRE((found == before || found == Model{after.tags.at("v"), after.tags} || found == after));
    s.pull_copy();
    REQUIRE(observe(copy) == after);
    REQUIRE(copy.verify().empty());
    copy.push(s.remote);
    REQUIRE(s.pushed() == after);
    return was_disturbed;
  });
}

TEST_CASE("a gc that fails loses nothing, and the next finishes") {
  at_each_call([](const StoreWithRemote& s, const Disturb& disturbed) {
    s.store.push(s.remote);
    s.store["x"].write({}, random_ints(3000, 5));
    s.store.push(s.remote);
    const bool was_disturbed = disturbed([&] { gc(s.watched, {.now = true}); });
    REQUIRE(s.pushed() == observe(s.store));
    gc(s.remote, {.now = true});
    // One pack each for the chunks, the map and the manifest.
    REQUIRE(list_folder(s.folder / "remote/objects").size() == 3);
    s.change();
    s.store.push(s.remote);
    REQUIRE(s.pushed() == observe(s.store));
    return was_disturbed;
  });
}

TEST_CASE("a damaged chunk is not pushed") {
  const StoreWithRemote s;
  flip_byte(s.files_in("data").at(0), 5000);
  CHECK_THROWS_AS(s.reopen().push(s.remote), Corrupt);
  CHECK_FALSE(std::filesystem::exists(s.folder / "remote/HEAD"));
}

}  // namespace
}  // namespace tstore::testing
