#include "index/index_file.hpp"

#include <atomic>
#include <bit>
#include <thread>

#include "mmap/filesystem.hpp"

namespace tstore::index {
namespace {

// The fields of LMDB's two meta pages, which are the first of the file.
constexpr std::size_t magic_at = 16;
constexpr std::uint64_t magic_and_version = 0x1'BEEFC0DE;
constexpr std::size_t page_size_at = 40;
constexpr std::size_t tree_of_tables_at = 88;
constexpr std::size_t last_page_at = 136;
constexpr std::size_t id_at = 144;
constexpr std::size_t least_page_size = 4096;
constexpr std::size_t largest_page_size = 32768;

constexpr std::uint64_t least_room = 16 << 20;
// A meta page that is being written can look wrong for an instant. Damage stays.
constexpr int looks_at_wrong_meta = 100;

std::uint64_t id_in(const std::byte* meta_page) {
  return __atomic_load_n(reinterpret_cast<const std::uint64_t*>(meta_page + id_at), __ATOMIC_ACQUIRE);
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

IndexFile::IndexFile(const Path& path, const Coordinator& coordinator)
    : coordinator_(coordinator), file_(open_to_follow(path)) {
  look_again();
}

std::uint64_t IndexFile::look_again() {
  const std::lock_guard guard(mutex_);
  known_.reset();
  measure();
  const std::byte* first = mapping_->data();
  const std::size_t page_size = load<std::uint32_t>(first + page_size_at);
  if (!std::has_single_bit(page_size) || page_size < least_page_size || page_size > largest_page_size ||
      size_ < 2 * page_size) {
    fail_damaged();
  }
  for (const std::byte* meta_page : {first, first + page_size}) {
    if (load<std::uint64_t>(meta_page + magic_at) != magic_and_version) fail_damaged();
  }
  page_size_ = page_size;
  return size_;
}

void IndexFile::measure() {
  size_ = file_.status().size;
  if (size_ < 2 * least_page_size) fail<Corrupt>("the index '{}' is cut to {} bytes", file_.path().native(), size_);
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
      read_trees(roots);
      if (meta.id == older.id && !coordinator_.is_committing(newer.id)) continue;
      if (roots.is_intact()) return known_ = std::make_shared<const Roots>(std::move(roots));
    } catch (const BadPage&) {
      if (roots.is_intact()) ++wrong_looks;
    }
  }
  fail_damaged();
}

void IndexFile::read_trees(Roots& roots) {
  const auto last_page = load<std::uint64_t>(roots.meta_page + last_page_at);
  if (last_page >= UINT64_MAX / page_size_) throw BadPage();
  roots.end = (last_page + 1) * page_size_;
  if (roots.end > size_) {
    measure();
    roots.meta_page = mapping_->data() + (roots.meta_page - roots.mapping->data());
    roots.mapping = mapping_;
  }
  roots.pages = {mapping_->bytes().first(std::min(roots.end, size_)), page_size_};
  PageCursor tables(roots.pages, Tree::parse({roots.meta_page + tree_of_tables_at, last_page_at - tree_of_tables_at}));
  for (std::size_t i = 0; i < table_count; ++i) {
    if (!tables.seek(table_names[i]) || tables.node().key != table_names[i]) throw BadPage();
    roots.trees[i] = Tree::parse(bytes_of(tables.node().value));
  }
}

void IndexFile::fail_damaged() const {
  fail<Corrupt>("the index '{}' is damaged or cut short; restore the store from a backup", file_.path().native());
}

}  // namespace tstore::index
