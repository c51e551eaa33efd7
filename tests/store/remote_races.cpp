// Pushes and pulls beside other pushes, gc and writers, and with a service whose answers cannot be trusted.
#include "tests/store/remotes.hpp"

namespace tstore::testing {
namespace {

using Interleave = std::function<void(const std::function<void()>& other)>;

/// `trial` says what happens before the nth request through `watched`, for each n that there is.
void at_each_request(const std::function<void(const StoreWithRemote&, const Interleave&)>& trial) {
  int request = 0;
  for (int left = -1; left < 0; ++request) {
    CAPTURE(request);
    left = request;
    const StoreWithRemote s;
    s.store.push(s.remote);
    trial(s, [&](const std::function<void()>& other) {
      s.watched->before = [&left, other](std::string_view, const std::string&) {
        if (left-- == 0) other();
      };
    });
  }
  CHECK(request > 3);
}

bool conflicts(const std::function<void()>& call) try {
  call();
  return false;
} catch (const Conflict&) {
  return true;
}

TEST_CASE("of two racing pushes exactly one gets Conflict") {
  at_each_request([](const StoreWithRemote& s, const Interleave& interleave) {
    s.pull_copy();
    const Store other = Store::open(s.copy, {.mode = Mode::read_write});
    other["x"].write({0}, 1);
    s.change();
    std::optional<bool> other_lost;
    const auto push_other = [&] { other_lost = conflicts([&] { other.push(s.remote); }); };
    interleave(push_other);
    const bool lost = conflicts([&] { s.store.push(s.watched); });
    if (!other_lost) push_other();
    CHECK(other_lost == !lost);
    CHECK(s.pushed() == observe(lost ? other : s.store));
  });
}

TEST_CASE("gc at any request of a push harms neither") {
  at_each_request([](const StoreWithRemote& s, const Interleave& interleave) {
    s.change();
    interleave([&] { gc(s.remote, {.now = true}); });
    s.store.push(s.watched);
    CHECK(s.pushed() == observe(s.store));
  });
}

TEST_CASE("a push at any request of gc harms neither") {
  at_each_request([](const StoreWithRemote& s, const Interleave& interleave) {
    s.store["x"].write({}, random_ints(3000, 5));
    s.store.push(s.remote);
    interleave([&] {
      // The very chunks that gc is about to remove.
      s.store["x"].write({}, random_ints(3000, 1));
      s.store.push(s.remote);
    });
    gc(s.watched, {.now = true});
    CHECK(s.pushed() == observe(s.store));
  });
}

TEST_CASE("a push sends the generation that it began with, while others write and compact") {
  at_each_request([](const StoreWithRemote& s, const Interleave& interleave) {
    s.change();
    const Model began = observe(s.store);
    interleave([&] {
      s.store["x"].write({}, random_ints(3000, 9));
      s.store["y"].append(Ints{8});
      s.store.untag("v");
      s.store.compact();
    });
    s.store.push(s.watched);
    CHECK(s.pushed() == began);
    s.store.push(s.remote);
    CHECK(s.pushed() == observe(s.store));
  });
}

TEST_CASE("a commit at any request of a pull is never undone") {
  at_each_request([](const StoreWithRemote& s, const Interleave& interleave) {
    s.pull_copy();
    const Store copy = Store::open(s.copy, {.mode = Mode::read_write});
    s.change();
    s.store.push(s.remote);
    bool has_written = false;
    interleave([&] {
      copy["x"].write({2999}, 42);
      has_written = true;
    });
    const bool lost = conflicts([&] { pull(s.watched, s.copy); });
    CHECK(lost == has_written);
    CHECK((values(copy["x"]).back() == 42) == has_written);
  });
}

TEST_CASE("a push whose last answer is lost has still happened, once") {
  const StoreWithRemote s;
  s.store.push(s.remote);
  s.change();
  SUBCASE("and is sent again, and refused") {
    s.watched->answer = [](const std::string& name, bool holds) { return holds && name != "HEAD"; };
    s.store.push(s.watched);
  }
  SUBCASE("and the service stays down") {
    bool is_down = false;
    s.watched->before = [&](std::string_view, const std::string&) {
      if (is_down) fail_system(ETIMEDOUT, "reach", "the service");
    };
    s.watched->answer = [&](const std::string& name, bool holds) {
      is_down = name == "HEAD";
      s.watched->before("", name);
      return holds;
    };
    CHECK_THROWS_AS(s.store.push(s.watched), IoError);
  }
  CHECK(s.pushed() == observe(s.store));
  CHECK(Store::open(s.remote).generation() == 3);
  s.store["x"].write({0}, 5);
  s.store.push(s.remote);
  CHECK(s.pushed() == observe(s.store));
}

TEST_CASE("a service that ignores conditions is refused before anything changes") {
  const StoreWithRemote s;
  s.store.push(s.remote);
  const std::string head = read_file(s.folder / "remote/HEAD");
  s.change();
  s.watched->answer = [](const std::string&, bool) { return true; };
  CHECK_THROWS_AS(s.store.push(s.watched), Unsupported);
  CHECK_THROWS_AS(gc(s.watched), Unsupported);
  CHECK(read_file(s.folder / "remote/HEAD") == head);
}

}  // namespace
}  // namespace tstore::testing
