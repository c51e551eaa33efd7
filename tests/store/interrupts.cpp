// A long call can be cancelled, and then commits nothing.
#include <thread>

#include "tests/store/child.hpp"
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

using namespace std::chrono_literals;

struct Interrupted {};

Store interruptible(const NewStore& s) {
  return Store::open(s.path, {.mode = Mode::read_write, .check_interrupt = [] { throw Interrupted(); }});
}

TEST_CASE("a restore or a shrink of many chunks stops at an interrupt") {
  const NewStore s;
  const Ints data = arange(100'000);
  const Tensor x = s.store.create("x", {.data = data, .chunks = {1}, .codec = "noop"});
  s.store.tag("before");
  x.write({}, 7);
  const Generation generation = s.store.generation();
  CHECK_THROWS_AS(interruptible(s).restore("before"), Interrupted);
  CHECK_THROWS_AS(interruptible(s)["x"].resize({1}), Interrupted);
  CHECK(s.store.generation() == generation);
  CHECK(values(x) == Ints(data.size(), 7));
}

TEST_CASE("closing waits for the space that a large delete gives back in the background") {
  const NewStore s;
  s.store.create("x", {.data = arange(200'000), .chunks = {1}, .codec = "noop"});
  s.store.tag("before");
  s.store["x"].write({}, 7);
  s.store.close();
  const Store store = Store::open(s.path, {.mode = Mode::read_write, .check_interrupt = [] {}});
  store.untag("before");
  store.remove("x");
  store.close();
  CHECK(s.data_bytes() == 0);
}

TEST_CASE("a writer that is stuck in its commit makes others Busy, or lets them be interrupted") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1, 1}});
  const auto stuck = shared_counter();
  Child writer([&] {
    set_file_hook([&](const FileEvent& event) {
      if (event.call == FileCall::commit && *stuck == 0) wait_for(*stuck, ++*stuck + 1);
      return 0;
    });
    x.write({0}, 2);
  });
  wait_for(*stuck, 1);
  const Store impatient = Store::open(s.path, {.mode = Mode::read_write, .busy_timeout = 1ms});
  CHECK_THROWS_WITH_AS(impatient["x"].write({1}, 3), doctest::Contains("may be stopped"), Busy);
  CHECK_THROWS_AS(interruptible(s)["x"].write({1}, 3), Interrupted);
  ++*stuck;
  CHECK(writer.wait() == Child::End::succeeded);
  CHECK(values(x) == Ints{2, 1});
}

}  // namespace
}  // namespace tstore::testing
