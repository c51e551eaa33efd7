// Tags keep the elements of mapped tensors.
#include <csignal>
#include <future>

#include "tests/store/child.hpp"
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

struct Tagged : NewStore {
  Tagged() { store.tag("v1"); }
  Tensor m = store.create("m", {.data = Ints{1, 2}, .storage = Storage::mapped, .attrs = {{"k", "1"}}});
};

TEST_CASE_FIXTURE(Tagged, "tag, write and restore bring the old values back, where views see them") {
  const View view = m.view(Access::write);
  view.assign(7);
  m.append(Ints{8});
  store.tag("v2");
  CHECK(values(store.snapshot("v1")["m"]) == Ints{1, 2});
  store.restore("v1");
  CHECK(values(m) == Ints{1, 2});
  CHECK(view.to_vector<std::int32_t>() == Ints{1, 2});
  store.restore("v2");
  CHECK(values(m) == Ints{7, 7, 8});
  store.restore("v1");
  m.resize({3});
  CHECK(values(m) == Ints{1, 2, 0});
  CHECK_FALSE(m.constant());
}

TEST_CASE_FIXTURE(Tagged, "a tensor that was deleted, replaced, frozen or lost since comes back") {
  SUBCASE("deleted") { store.remove("m"); }
  SUBCASE("replaced") { store.create("m", {.data = 5, .storage = Storage::mapped, .overwrite = true}); }
  SUBCASE("lost") { remove_file(files_in("mapped").at(0)); }
  SUBCASE("frozen") {
    m.write({}, 7);
    m.freeze();
  }
  const bool was_frozen = store.contains("m") && store.info("m").constant;
  store.restore("v1");
  CHECK(values(store["m"]) == Ints{1, 2});
  CHECK(store["m"].attrs() == Attributes{{"k", "1"}});
  CHECK(store["m"].constant() == was_frozen);
  store.untag("v1");
  CHECK(store.verify().empty());
  CHECK(files_in("mapped").size() == 1);
}

TEST_CASE_FIXTURE(Tagged, "tags share a copy while the elements stay the same, and the last of them frees it") {
  store.tag("v2");
  CHECK(files_in("mapped").size() == 2);
  m.write({0}, 5);
  store.tag("v3");
  CHECK(files_in("mapped").size() == 3);
  CHECK(store.usage().held_bytes == 2 * store.usage().live_bytes);
  store.untag("v1");
  std::optional snapshot = store.snapshot("v2");
  store.untag("v2");
  store.untag("v3");
  CHECK(values((*snapshot)["m"]) == Ints{1, 2});
  snapshot.reset();
  store.compact();
  CHECK(files_in("mapped").size() == 1);
}

TEST_CASE_FIXTURE(Tagged, "a damaged copy is named, is not shared, and overwrites nothing") {
  flip_byte(files_in("mapped").at(1), 4096);
  CHECK(store.verify().at(0).tag == "v1");
  store.tag("v2");
  CHECK(values(store.snapshot("v2")["m"]) == Ints{1, 2});
  m.write({}, 7);
  CHECK_THROWS_WITH_AS(store.restore("v1"), doctest::Contains("copy of 'm' is damaged"), Corrupt);
  CHECK(values(m) == Ints{7, 7});
}

TEST_CASE_FIXTURE(Tagged, "a tag has the rows that were appended while it was being made") {
  m.write({0}, 5);
  bool appended = false;
  const ScopedFileHook hook([&](const FileEvent& event) {
    if (event.call == FileCall::create && event.path.extension() == ".npy" && !std::exchange(appended, true))
      CHECK(run_children(1, [&](int) { m.append(Ints{3}); }));
    return 0;
  });
  store.tag("v2");
  CHECK(values(store.snapshot("v2")["m"]) == Ints{5, 2, 3});
  CHECK(files_in("mapped").size() == 3);
}

TEST_CASE_FIXTURE(Tagged, "a tag has the elements that were flushed while it was being made") {
  m.write({0}, 5);
  bool flushed = false;
  const ScopedFileHook hook([&](const FileEvent& event) {
    if (event.call != FileCall::write || event.path.extension() != ".npy" || event.offset != 4096) return 0;
    if (std::exchange(flushed, true)) return 0;
    CHECK(run_children(1, [&](int) {
      m.write({0}, 6);
      m.flush();
    }));
    return 0;
  });
  store.tag("v2");
  CHECK(values(store.snapshot("v2")["m"]) == Ints{6, 2});
}

TEST_CASE_FIXTURE(Tagged, "a restore waits for a transaction that is appending to a later tensor, and lets it commit") {
  store.create("n", {.data = Ints{1}, .storage = Storage::mapped});
  store.tag("v2");
  Transaction transaction = store.transaction();
  transaction["n"].append(Ints{2});
  auto restored = std::async(std::launch::async, [&] { store.restore("v2"); });
  CHECK(restored.wait_for(std::chrono::seconds(3)) == std::future_status::timeout);
  transaction.commit();
  restored.get();
  CHECK(values(store["n"]) == Ints{1});
}

TEST_CASE("a restore that is killed at any file call has changed nothing, or can be run again") {
  for (int call = 0;; ++call) {
    CAPTURE(call);
    const Tagged s;
    s.m.write({}, 7);
    const Generation before = s.store.generation();
    const auto end = Child([&] {
                       die_at_call(call);
                       s.store.restore("v1");
                     }).wait();
    if (s.store.generation() == before) CHECK(values(s.m) == Ints{7, 7});
    if (end != Child::End::succeeded) s.store.restore("v1");
    CHECK(values(s.m) == Ints{1, 2});
    if (end == Child::End::succeeded) break;
  }
}

}  // namespace
}  // namespace tstore::testing
