// Kills and failed file calls in the commits that share files and records, or move tags.
#include "tests/store/child.hpp"
#include "tests/store/model.hpp"

namespace tstore::testing {
namespace {

struct SharingCommit {
  std::string name;
  std::function<void(const Store&)> make;
  std::function<void(Model&)> expect;
};

const Ints& weights() {
  static const Ints numbers = random_ints(3000, 1);
  return numbers;
}

/// "frozen" and "twin" share a file, "rows" ends in a tail, and the two tags differ.
void fill_for_sharing(const Store& store) {
  const Tensor frozen = store.create("frozen", {.data = arange(2000), .storage = Storage::mapped, .constant = true});
  store.copy(frozen, "twin", {.constant = true});
  const Tensor rows = store.create("rows", {.data = random_ints(2500, 2), .chunks = {1000}});
  store.tag("first");
  rows.write({0}, 1);
  store.tag("best");
  rows.append(Ints{2});
}

void seal_and_share(const Store& store) {
  Transaction transaction = store.transaction();
  const Tensor sealed = transaction.create("a", {.data = weights(), .storage = Storage::mapped, .constant = true});
  sealed.freeze();
  transaction.copy(sealed, "b", {.constant = true});
  transaction.copy(transaction["frozen"], "c", {.constant = true});
  transaction.commit();
}

std::vector<SharingCommit> sharing_commits() {
  return {{"seal and share", seal_and_share,
           [](Model& model) {
             model.contents["a"] = model.contents["b"] = {weights(), {}, true, true};
             model.contents["c"] = model.contents["frozen"];
           }},
          {"move a tag to today", [](const Store& store) { store.tag("best", {.overwrite = true}); },
           [](Model& model) { model.tags["best"] = model.contents; }},
          {"move a tag back", [](const Store& store) { store.tag("best", {.at = "first", .overwrite = true}); },
           [](Model& model) { model.tags["best"] = model.tags["first"]; }},
          {"copy records", [](const Store& store) { store.copy(store["rows"], "copy"); },
           [](Model& model) { model.contents["copy"] = model.contents["rows"]; }}};
}

/// Each tag and tensor can go without harm to the others, and the last leaves nothing behind.
void check_each_can_go(const NewStore& s, Model model) {
  while (true) {
    s.store.compact();
    REQUIRE(observe(s.store) == model);
    REQUIRE(s.store.verify().empty());
    if (model.contents.empty()) break;
    model.tags.empty() ? s.store.remove(model.contents.extract(model.contents.begin()).key())
                       : s.store.untag(model.tags.extract(model.tags.begin()).key());
  }
  REQUIRE(s.data_bytes() == 0);
}

/// `disturb` makes the commit with a fault at a file call, and returns false once there are too few calls for that.
using Disturb = std::function<bool(const NewStore&, const SharingCommit&, int call)>;

void check_whole_or_absent(const Disturb& disturb) {
  for (const SharingCommit& commit : sharing_commits()) {
    CAPTURE(commit.name);
    int call = 0;
    for (bool was_disturbed = true; was_disturbed; ++call) {
      CAPTURE(call);
      const NewStore s({.sync = true, .threads = 1});
      fill_for_sharing(s.store);
      const Model before = observe(s.store);
      Model after = before;
      commit.expect(after);
      was_disturbed = disturb(s, commit, call);
      REQUIRE(s.store.verify().empty());
      if (was_disturbed && observe(s.store) == before) commit.make(s.store);
      check_each_can_go(s, after);
    }
    CHECK(call > 3);
  }
}

TEST_CASE("a commit that shares data or moves a tag is whole or absent after a kill at any file call") {
  check_whole_or_absent([](const NewStore& s, const SharingCommit& commit, int call) {
    const Child::End end = Child([&] {
                             const Store store = Store::open(s.path, {.mode = Mode::read_write, .threads = 1});
                             die_at_call(call);
                             commit.make(store);
                           }).wait();
    REQUIRE((end == Child::End::killed || end == Child::End::succeeded));
    return end == Child::End::killed;
  });
}

TEST_CASE("a commit that shares data or moves a tag is whole, or else an error and absent, if any file call fails") {
  for (const int error : {ENOSPC, EIO}) {
    check_whole_or_absent([&](const NewStore& s, const SharingCommit& commit, int call) {
      const Model before = observe(s.store);
      bool has_failed = false;
      try {
        const ScopedFileHook hook([&](const FileEvent& event) {
          return event.call != FileCall::lock && event.call != FileCall::committed && call-- == 0 ? error : 0;
        });
        commit.make(s.store);
      } catch (const Error& failure) {
        REQUIRE((error == ENOSPC ? typeid(NoSpace) : typeid(IoError)) == typeid(failure));
        has_failed = true;
      }
      REQUIRE((observe(s.store) == before) == has_failed);
      return call < 0;
    });
  }
}

TEST_CASE("a constant copy is a link to its source's file, or a file of its own where links are refused") {
  for (const int refusal : {0, EPERM, EMLINK}) {
    CAPTURE(refusal);
    const NewStore s;
    const Tensor source = s.store.create("a", {.data = weights(), .storage = Storage::mapped, .constant = true});
    {
      int answer = refusal;
      const ScopedFileHook hook([&](const FileEvent& event) {
        return event.call == FileCall::create && event.path.extension() == ".npy" ? std::exchange(answer, 0) : 0;
      });
      s.store.copy(source, "b", {.constant = true});
    }
    CHECK(std::filesystem::hard_link_count(s.files_in("mapped").at(0)) == (refusal == 0 ? 2 : 1));
    const ModelTensor both{weights(), {}, true, true};
    check_each_can_go(s, {.contents = {{"a", both}, {"b", both}}});
  }
}

}  // namespace
}  // namespace tstore::testing
