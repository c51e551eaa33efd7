// The index as readers see it: a file, with no lock and no help from LMDB.
//
// Nothing keeps a reader's pages from being reused, so a reader that is slow, stopped or lacks write permission cannot
// hold up a writer or make the index grow. Instead it checks afterwards. LMDB reuses the pages of commit N only once
// commit N + 2 is complete, and that one overwrites N's meta page. So all that was read from N is right as long as that
// page still says N.
#pragma once

#include <mutex>

#include "index/coordinator.hpp"
#include "index/meta_page.hpp"
#include "mmap/mapping.hpp"

namespace tstore::index {

/// The trees of one of LMDB's commits.
struct Roots {
  /// Whether all that has been read from the pages so far was this commit's.
  [[nodiscard]] bool is_intact() const;
  /// Checks LMDB's own pages, all branches and if asked all leaves, and that no page has two uses. Throws BadPage.
  void check_pages(bool with_leaves) const;

  std::uint64_t id = 0;
  std::shared_ptr<const Mapping> mapping;
  const std::byte* meta_page = nullptr;
  Pages pages;
  /// Where the last page ends. Free pages are not always written, so a healthy file may end before that.
  std::uint64_t end = 0;
  Tables tables;
  /// What `pages.free` points to.
  std::unique_ptr<const std::vector<bool>> free;
};

/// Thread-safe. A forked child must neither use nor destroy it.
class IndexFile {
 public:
  /// Borrows `coordinator`. Throws Corrupt.
  IndexFile(const Path& path, const Coordinator& coordinator);

  /// The newest commit that is complete. Throws Corrupt.
  [[nodiscard]] std::shared_ptr<const Roots> newest();
  /// The newest commit's ID, even if it is still being synced.
  [[nodiscard]] std::uint64_t last_id();
  /// Forgets what it knows, in case something outside tstore has changed the file. Returns its size.
  std::uint64_t look_again();

 private:
  struct Meta {
    std::size_t offset;
    std::uint64_t id;
  };

  /// These expect the mutex.
  void measure();
  [[nodiscard]] std::pair<Meta, Meta> newer_and_older() const;
  void read_trees(Roots& roots, bool is_first);
  [[noreturn]] void fail_damaged() const;

  const Coordinator& coordinator_;
  const File file_;
  std::mutex mutex_;
  std::shared_ptr<const Mapping> mapping_;
  std::uint64_t size_ = 0;
  std::size_t page_size_ = 0;
  std::shared_ptr<const Roots> known_;
};

}  // namespace tstore::index
