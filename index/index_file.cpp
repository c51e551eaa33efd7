#include "index/index_file.hpp"

#include <atomic>
#include <thread>

#include "index/page_walk.hpp"
#include "mmap/filesystem.hpp"

namespace tstore::index {
namespace {

constexpr std::uint64_t least_room = 16 << 20;
// A meta page that is being written can look wrong for an instant. Damage stays.
constexpr int looks_at_wrong_meta = 100;

std::uint64_t id_in(const std::byte* meta_page) { return MetaPage(meta_page).id(); }

std::vector<bool> free_pages_of(const Roots& roots) {
  const Pages all{roots.pages.bytes, roots.pages.page_size};
  return read_free_list(all, MetaPage(roots.meta_page).free_list(), roots.end / all.page_size, roots.id);
}

/// On overlayfs a file is copied when it is first opened for writing, and a mapping made before that goes stale.
File open_to_follow(const Path& path) {
  const bool copies_now = is_on_overlay(path) && may_write(path);
  return {path, copies_now ? File::Access::write : File::Access::read, File::InChild::closed};
}

}  // namespace

bool Roots::is_intact() const {
  std::atomic_thread_fence(std::memory_order_acquire);
  return id_in(meta_page) == id;
}

void Roots::check_pages(bool with_leaves) const {
  const std::vector<bool> free_pages = free_pages_of(*this);
  const Pages in_use{pages.bytes, pages.page_size, &free_pages};
  PageWalk walk(in_use);
  const auto walk_all = [&](const Tree& tree) {
    walk.walk(
        tree, [](const Page&) {}, [] { throw BadPage(); });
  };
  walk_all(MetaPage(meta_page).free_list());
  walk_all(MetaPage(meta_page).tables());
  for (const Tree& tree : tables.trees) with_leaves ? walk_all(tree) : walk.walk_branches(tree);
}

IndexFile::IndexFile(const Path& path, const Coordinator& coordinator)
    : coordinator_(coordinator), file_(open_to_follow(path)) {
  look_again();
}

std::uint64_t IndexFile::look_again() {
  const std::lock_guard guard(mutex_);
  known_.reset();
  measure();
  const auto page_size = MetaPage(mapping_->data()).page_size();
  if (!page_size || size_ < 2 * *page_size || MetaPage(mapping_->data() + *page_size).page_size() != page_size)
    fail_damaged();
  page_size_ = *page_size;
  return size_;
}

void IndexFile::measure() {
  size_ = file_.status().size;
  if (size_ < 2 * MetaPage::least_page_size) fail_damaged();
  if (mapping_ && mapping_->bytes().size() >= size_) return;
  mapping_ = std::make_shared<const Mapping>(file_, size_ + std::max(size_ / 4, least_room), Mapping::Access::read,
                                             File::InChild::closed);
}

std::pair<IndexFile::Meta, IndexFile::Meta> IndexFile::newer_and_older() const {
  if (size_ < 2 * page_size_) fail_damaged();
  for (int wrong_looks = 0; wrong_looks < looks_at_wrong_meta;) {
    const Meta first{0, id_in(mapping_->data())};
    const Meta second{page_size_, id_in(mapping_->data() + page_size_)};
    if (id_in(mapping_->data()) != first.id) continue;
    if (first.id == second.id + 1) return {first, second};
    if (second.id == first.id + 1) return {second, first};
    ++wrong_looks;
    std::this_thread::yield();
  }
  fail_damaged();
}

std::uint64_t IndexFile::last_id() {
  const std::lock_guard guard(mutex_);
  if (size_ < 2 * page_size_) fail_damaged();
  return std::max(id_in(mapping_->data()), id_in(mapping_->data() + page_size_));
}

std::shared_ptr<const Roots> IndexFile::newest() {
  const std::lock_guard guard(mutex_);
  for (int wrong_looks = 0; wrong_looks < looks_at_wrong_meta;) {
    const auto [newer, older] = newer_and_older();
    if (known_ && known_->id == newer.id) return known_;
    // A meta page can be read before it is durable, and is taken back if its sync fails.
    const Meta meta = coordinator_.is_committing(newer.id) ? older : newer;
    if (known_ && known_->id == meta.id) return known_;
    Roots roots{.id = meta.id, .mapping = mapping_, .meta_page = mapping_->data() + meta.offset};
    try {
      // Taking one back restores its ID but not its trees, so the choice must hold both before and after reading them.
      if (!roots.is_intact()) continue;
      read_trees(roots, !known_);
      if (meta.id == older.id && !coordinator_.is_committing(newer.id)) continue;
      if (roots.is_intact()) return known_ = std::make_shared<const Roots>(std::move(roots));
    } catch (const BadPage&) {
      if (roots.is_intact()) ++wrong_looks;
    }
  }
  fail_damaged();
}

void IndexFile::read_trees(Roots& roots, bool is_first) {
  const std::uint64_t page_count = MetaPage(roots.meta_page).page_count();
  roots.end = page_count > UINT64_MAX / page_size_ ? UINT64_MAX : page_count * page_size_;
  if (roots.end > size_) {
    measure();
    roots.meta_page = mapping_->data() + (roots.meta_page - roots.mapping->data());
    roots.mapping = mapping_;
  }
  require_sound(is_plausible_page_count(page_count, page_size_, size_));
  roots.pages = {mapping_->bytes().first(std::min(roots.end, size_)), page_size_};
  // Later commits come from writers, who have checked that no tree leads to a free page.
  if (is_first) {
    try {
      roots.free = std::make_unique<const std::vector<bool>>(free_pages_of(roots));
      roots.pages.free = roots.free.get();
    } catch (const BadPage&) {  // NOLINT(bugprone-empty-catch): reading can do without the free list.
    }
  }
  roots.tables = Tables::read(roots.pages, MetaPage(roots.meta_page).tables());
}

void IndexFile::fail_damaged() const {
  fail<Corrupt>("the index '{}' is damaged or cut short; run `tstore repair`", file_.path().native());
}

}  // namespace tstore::index
