// Simulated power loss. docs/guarantees.md says what it does not cover.
#include <set>

#include "tests/store/helpers.hpp"
#include "tests/store/model.hpp"

namespace tstore::testing {
namespace {

namespace fs = std::filesystem;

/// Knows what has reached the disk of a store's data files and journal, and makes what a power cut could leave of them.
/// It compares whole images, so it also sees stores through mappings.
class Disk {
 public:
  explicit Disk(Path store) : store_(std::move(store)) {
    for (const std::string& file : list_folder(store_ / "journal")) note({FileCall::sync, store_ / "journal" / file});
    note({FileCall::sync_folder, store_ / "journal"});
  }

  void note(const FileEvent& event) {
    const Path name = event.path.lexically_relative(store_);
    if (event.call == FileCall::sync) synced_[name] = read_file(event.path);
    if (event.call != FileCall::sync_folder) return;
    for (const std::string& file : list_folder(event.path)) synced_.try_emplace(name / file, synced_image(name / file));
    std::erase_if(listed_, [&](const Path& file) { return file.parent_path() == name; });
    for (const std::string& file : list_folder(event.path)) listed_.insert(name / file);
  }

  /// With no dice, everything that was not synced is lost.
  void cut_power(const Path& image, Dice* dice) const {
    for (const char* name : {"FORMAT", "locks", "index.mdb"}) fs::copy(store_ / name, image / name);
    std::set<Path> files = listed_;
    for (const Path folder : {"data", "mapped", "journal"}) {
      fs::create_directory(image / folder);
      for (const std::string& file : list_folder(store_ / folder)) files.insert(folder / file);
    }
    for (const Path& file : files) {
      const bool exists = fs::exists(store_ / file);
      const bool settled = exists == listed_.contains(file);
      if (!settled && (dice != nullptr ? dice->one_in(2) : exists)) continue;
      const std::string synced = synced_image(file);
      write_file(image / file, exists && dice != nullptr
                                   ? torn(synced, read_file(store_ / file), file.extension() != ".npy", *dice)
                                   : synced);
    }
  }

 private:
  [[nodiscard]] std::string synced_image(const Path& file) const {
    const Path synced_as =
        !synced_.contains(file) && file.extension() == ".checkpoint" ? "journal/checkpoint.new" : file;
    return synced_.contains(synced_as) ? synced_.at(synced_as) : "";
  }

  /// Each changed page is old or new. It may also be garbage, except in a mapped file, which makes no promise about
  /// that.
  static std::string torn(std::string old, const std::string& now, bool may_be_garbage, Dice& dice) {
    constexpr std::size_t page = 4096;
    const auto size =
        static_cast<std::size_t>(dice.between(std::min(std::ssize(old), std::ssize(now)), std::ssize(now)));
    old.resize(now.size());
    for (std::size_t at = 0; at < now.size(); at += page) {
      const std::string changed = now.substr(at, page);
      if (changed == old.substr(at, page) || dice.one_in(3)) continue;
      old.replace(at, page, may_be_garbage && dice.one_in(2) ? std::string(changed.size(), '\xC5') : changed);
    }
    return old.substr(0, size);
  }

  const Path store_;
  std::map<Path, std::string> synced_;
  std::set<Path> listed_;
};

/// With the index gone too, a repair gives an earlier generation, whole.
void check_without_index(const Path& image, std::span<const Model> models) {
  const ScratchFolder copy;
  fs::copy(image, copy.path(), fs::copy_options::recursive);
  remove_file(copy / "index.mdb");
  for (const Damage& loss : repair(copy.path()).losses) CHECK(mentions(loss.cause, "any commits after"));
  CHECK(std::ranges::count(models, observe(Store::open(copy.path()))) > 0);
}

TEST_CASE("power loss at any sync point leaves the last commit whole") {
  const NewStore s({.sync = true, .threads = 1});
  const std::vector<Step>& steps = every_kind_of_step();
  const std::vector<Model> models = models_after(steps);
  Disk disk(s.store.path());
  Dice dice(1);
  std::size_t acknowledged = 0;
  int cuts = 0;

  const auto check_image = [&](Dice* tearing) {
    const ScratchFolder image;
    disk.cut_power(image.path(), tearing);
    check_without_index(image.path(), std::span(models).first(acknowledged + 2));
    const Store store = Store::open(image.path(), {.mode = Mode::read_write});
    CHECK(store.verify().empty());
    const Model found = observe(store);
    CHECK((found == models[acknowledged] || found == models[acknowledged + 1]));
    store.create("probe", {.data = random_ints(2000, 1)});
    store.compact();
    store.remove("probe");
    CHECK(observe(store) == found);
    ++cuts;
  };
  bool checking = false;
  const ScopedFileHook hook([&](const FileEvent& event) {
    using enum FileCall;
    if (checking ||
        (event.call != sync && event.call != sync_folder && event.call != committed && event.call != unlink))
      return 0;
    checking = true;
    CAPTURE(acknowledged);
    CHECK_NOTHROW(check_image(nullptr));
    for (int round = 0; round < rounds(2, 40); ++round) CHECK_NOTHROW(check_image(&dice));
    disk.note(event);
    checking = false;
    return 0;
  });
  for (const Step& step : steps) {
    // It fills a log, so that the next commit takes a checkpoint.
    if (acknowledged == 8) s.store.update_attrs({{"large", '"' + std::string(300'000, 'x') + '"'}});
    perform(s.store, step);
    ++acknowledged;
  }
  CHECK(cuts > 100);
}

}  // namespace
}  // namespace tstore::testing
