// A cursor goes through LMDB in a transaction that writes, and straight to the pages in one that reads.
#include "index/lmdb_bytes.hpp"
#include "index/transaction.hpp"

namespace tstore::index {
namespace {

constexpr std::size_t least_copy_bytes = 128;

}  // namespace

Cursor::Cursor(const Transaction& transaction, Table table) : transaction_(transaction), table_(table) {
  if (transaction.lmdb_ != nullptr)
    check_lmdb(mdb_cursor_open(transaction.lmdb_, transaction.handle(table), &lmdb_), "read", index_path());
}

Cursor::~Cursor() {
  if (lmdb_ != nullptr) mdb_cursor_close(lmdb_);
}

std::optional<Entry> Cursor::seek(std::string_view key) {
  return seek(key, [&](const Entry& entry) { return entry.key == key; });
}

// Two intact neighbours on either side of the key leave no room for an entry that the search has missed.
std::optional<Entry> Cursor::seek(std::string_view key, FunctionRef<bool(const Entry&)> is_wanted) {
  if (lmdb_ != nullptr) return seek_lmdb(key, is_wanted);
  entry_.reset();
  on_pages([&](PageCursor& pages) {
    if (!pages.seek(key)) {
      entry_.reset();
    } else if (!entry_ || entry_->key != pages.node().key) {  // Copying a large one again could be overtaken for ever.
      settle_on(pages.node());
      if (is_wanted(*entry_)) return;
    }
    on_entry_ = false;
    if (entry_ && entry_->key < key) throw BadPage();
    if (!(entry_ ? pages.previous() : pages.last())) return require_intact();
    if (checked_copy(pages.node()).key >= key) throw BadPage();
  });
  return entry_;
}

std::optional<Entry> Cursor::last() {
  if (lmdb_ != nullptr) return move_lmdb(MDB_LAST);
  on_pages([&](PageCursor& pages) { arrive(pages, pages.last()); });
  return entry_;
}

std::optional<Entry> Cursor::next() {
  if (lmdb_ != nullptr) return move_lmdb(MDB_NEXT);
  on_pages([&](PageCursor& pages) {
    const bool found = on_entry_ || find_again(pages);
    const bool is_past = found && !on_entry_ && pages.node().key != entry_->key;
    arrive(pages, found && (is_past || pages.next()));
  });
  return entry_;
}

std::optional<Entry> Cursor::previous() {
  if (lmdb_ != nullptr) return move_lmdb(MDB_PREV);
  on_pages([&](PageCursor& pages) { arrive(pages, on_entry_ || find_again(pages) ? pages.previous() : pages.last()); });
  return entry_;
}

// If it seems to be gone, a damaged key may have led the search past it.
bool Cursor::find_again(PageCursor& pages) {
  const bool found = pages.seek(entry_->key);
  if (found && pages.node().key == entry_->key) return true;
  PageCursor before = pages;
  if ((found ? before.previous() : before.last()) && checked_copy(before.node()).key >= entry_->key) throw BadPage();
  if (found && checked_copy(pages.node()).key < entry_->key) throw BadPage();
  return found;
}

void Cursor::on_pages(FunctionRef<void(PageCursor&)> read) {
  while (true) {
    if (roots_ != transaction_.roots_) {
      roots_ = transaction_.roots_;
      pages_.emplace(roots_->pages, transaction_.tree(table_));
      on_entry_ = false;
    }
    try {
      return read(*pages_);
    } catch (const BadPage&) {
      if (roots_->is_intact()) transaction_.fail_damaged(table_);
    }
    transaction_.move_on();
  }
}

void Cursor::arrive(const PageCursor& pages, bool found) {
  if (found) return settle_on(pages.node());
  require_intact();
  entry_.reset();
}

void Cursor::settle_on(const Node& node) {
  entry_ = checked_copy(node);
  std::swap(copy_, spare_copy_);
  on_entry_ = true;
}

Entry Cursor::checked_copy(const Node& node) {
  // A large value takes longer to copy than two commits may. Its checksum vouches for it, since no later commit puts
  // another record under the key of a large one.
  const bool is_large = node.value.size() > roots_->pages.page_size;
  const std::size_t size = node.key.size() + node.value.size();
  if (size > spare_copy_.size()) {
    if (is_large) require_intact();
    const std::size_t capacity = std::max({size, 2 * spare_copy_.size(), least_copy_bytes});
    spare_copy_ = {static_cast<char*>(transaction_.memory_.allocate(capacity, 1)), capacity};
  }
  char* const value = std::ranges::copy(node.key, spare_copy_.data()).out;
  if (is_large) require_intact();
  std::ranges::copy(node.value, value);
  if (!is_large) require_intact();
  const auto entry = checked_entry(table_, {spare_copy_.data(), node.key.size()}, {value, node.value.size()});
  if (!entry) throw BadPage();
  return *entry;
}

void Cursor::require_intact() const {
  if (!roots_->is_intact()) throw BadPage();
}

std::optional<Entry> Cursor::seek_lmdb(std::string_view key, FunctionRef<bool(const Entry&)> is_wanted) {
  if (key.empty()) return move_lmdb(MDB_FIRST);
  const auto found = move_lmdb(MDB_SET_RANGE, key);
  if (found && is_wanted(*found)) return found;
  const auto before = found ? previous() : last();
  if ((found && found->key < key) || (before && before->key >= key)) transaction_.fail_damaged(table_);
  if (!found) return std::nullopt;
  return before ? next() : move_lmdb(MDB_FIRST);
}

std::optional<Entry> Cursor::move_lmdb(int operation, std::string_view key) {
  if (operation == MDB_LAST) transaction_.check_pages_around(table_, std::string(512, '\xff'));
  if (operation == MDB_FIRST || operation == MDB_SET_RANGE) transaction_.check_pages_around(table_, key);
  MDB_val found = to_lmdb(key);
  MDB_val value{};
  const int status = mdb_cursor_get(lmdb_, &found, &value, static_cast<MDB_cursor_op>(operation));
  if (status == MDB_NOTFOUND) return std::nullopt;
  check_lmdb(status, "read", index_path());
  transaction_.check_pages_around(table_, from_lmdb(found));  // For the next step.
  const auto entry = checked_entry(table_, from_lmdb(found), from_lmdb(value));
  if (!entry) transaction_.fail_damaged(table_);
  return entry;
}

}  // namespace tstore::index
