// Random operations, with snapshots, tags, reopening and compaction, against a model.
#include "store/generations/index_read.hpp"
#include "tests/store/helpers.hpp"
#include "tests/store/model.hpp"

namespace tstore::testing {
namespace {

using enum Operation::Kind;

/// Mapped tensors keep to names of their own and are frozen at birth or never, so restoring cannot clash.
Step random_edit(Dice& dice, const Model& model, bool in_transaction) {
  const auto seed = static_cast<std::uint32_t>(dice.between(1, 1 << 30));
  const std::int64_t count = dice.between(0, 3000);
  const std::string name(1, "abcdmz"[dice.between(0, 5)]);
  const auto found = model.contents.find(name);
  if (name == "z") return {{create_mapped, name, count, 0, seed}, {freeze, name}};
  if (found == model.contents.end() || dice.one_in(15))
    return {{name == "m" ? create_mapped : create, name, count, 0, seed}};

  const ModelTensor& tensor = found->second;
  const std::string other(1, "abcd"[dice.between(0, 3)]);
  const std::int64_t choice = dice.between(0, 19);
  if (choice == 0) return {{remove, name}};
  if (choice <= 2 && !tensor.mapped && !model.contents.contains(other)) return {{rename, name, 0, 0, 0, other}};
  if (choice <= 4 || tensor.constant) return {{set_attr, name, 0, 0, seed}};
  if (choice <= 7 || (tensor.mapped && in_transaction)) return {{append, name, count, 0, seed}};
  if (choice >= 16) return {{append, name, count % 50, 0, seed}};
  if (choice <= 10 && !tensor.mapped) return {{resize, name, count}};
  if (choice == 11 && !tensor.mapped) return {{freeze, name}};
  const std::int64_t offset = dice.between(0, std::ssize(tensor.values));
  return {{write, name, std::min(count, std::ssize(tensor.values) - offset), offset, seed}};
}

Step random_step(Dice& dice, Model model) {
  const std::string tag_name(1, "uvw"[dice.between(0, 2)]);
  if (dice.one_in(15)) return {{compact}};
  if (dice.one_in(6)) return {{!model.tags.contains(tag_name) ? tag : dice.one_in(2) ? untag : restore, tag_name}};
  if (!dice.one_in(4)) return random_edit(dice, model, false);
  Step step;
  while (step.size() < 2 || !dice.one_in(3)) {
    const Step edit = random_edit(dice, model, true);
    model.apply(edit);
    step.insert(step.end(), edit.begin(), edit.end());
  }
  return step;
}

void check_index_is_empty(const Path& path) {
  using enum index::Table;
  const Folder folder(path);
  const auto shared = SharedStore::open(folder, folder.open({}));
  const IndexRead read(*shared);
  CHECK(read.header.segment_bytes == 0);
  CHECK(read.header.live_bytes == 0);
  for (const index::Table table : {names, tensors, attrs, attributes, copies, tails, chunks, segments, retired, held,
                                   dropped, transient, tagged}) {
    CAPTURE(static_cast<int>(table));
    CHECK_FALSE(read.transaction.first_key(table).has_value());
  }
}

TEST_CASE("a store agrees with a model, and in the end keeps nothing that was deleted") {
  for (int seed = 0; seed < rounds(12, 400); ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    NewStore s;
    Model model;
    std::vector<std::pair<Snapshot, Contents>> snapshots;
    for (int number = 0; number < 150; ++number) {
      CAPTURE(number);
      const Step step = random_step(dice, model);
      perform(s.store, step);
      model.apply(step);
      if (dice.one_in(8)) snapshots.emplace_back(s.store.snapshot(), versioned(model.contents));
      if (dice.one_in(8) && !snapshots.empty())
        snapshots.erase(snapshots.begin() + dice.between(0, std::ssize(snapshots) - 1));
      if (dice.one_in(40)) {
        snapshots.clear();
        s.store.close();
        s.store = s.reopen();
      }
      REQUIRE(observe(s.store) == model);
      for (const auto& [snapshot, contents] : snapshots) REQUIRE(observe(snapshot) == contents);
    }
    CHECK(s.store.verify().empty());

    snapshots.clear();
    for (const std::string& name : s.store.keys()) s.store.remove(name);
    for (const auto& [name, generation] : s.store.tags()) s.store.untag(name);
    s.store.compact();
    CHECK(s.files_in("data").empty());
    CHECK(s.files_in("mapped").empty());
    check_index_is_empty(s.path);
  }
}

}  // namespace
}  // namespace tstore::testing
