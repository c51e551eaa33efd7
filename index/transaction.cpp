#include "index/transaction.hpp"

#include "index/lmdb_bytes.hpp"

namespace tstore::index {

Transaction::Transaction(Database& database, Kind kind, std::uint64_t added_bytes)
    : database_(database), roots_(database.file_.newest()) {
  if (kind == Kind::write) lmdb_ = database.begin_write(added_bytes);
}

Transaction::~Transaction() {
  if (lmdb_ != nullptr) database_.abort_write(lmdb_);
}

std::optional<std::string_view> Transaction::get(Table table, std::string_view key) const {
  const auto entry = Cursor(*this, table).seek(key);
  return entry && entry->key == key ? std::optional(entry->value) : std::nullopt;
}

void Transaction::scan(Table table, std::string_view prefix, FunctionRef<bool(const Entry&)> visit) const {
  Cursor cursor(*this, table);
  auto entry = cursor.seek(prefix);
  while (entry && entry->key.starts_with(prefix) && visit(*entry)) entry = cursor.next();
}

std::optional<std::string> Transaction::first_key(Table table, std::string_view prefix) const {
  const auto entry = Cursor(*this, table).seek(prefix);
  if (!entry || !entry->key.starts_with(prefix)) return std::nullopt;
  return std::string(entry->key);
}

void Transaction::put(Table table, std::string_view key, std::string_view value) {
  if (database_.journal_writer_) database_.journal_writer_->add({table, key, value});
  put_in_lmdb(table, key, value);
}

void Transaction::put_in_lmdb(Table table, std::string_view key, std::string_view value) {
  check_pages_around(table, key);
  MDB_val stored_key = to_lmdb(key);
  const std::uint64_t checksum = entry_checksum(table, key, value);
  MDB_val stored_value = to_lmdb(stored_value_.assign(value).append(text_of(std::as_bytes(std::span(&checksum, 1)))));
  check_lmdb(mdb_put(lmdb_, handle(table), &stored_key, &stored_value, 0), "write", database_.path_);
}

bool Transaction::erase(Table table, std::string_view key) {
  if (database_.journal_writer_) database_.journal_writer_->add({table, key});
  check_pages_around(table, key);
  MDB_val stored_key = to_lmdb(key);
  const int status = mdb_del(lmdb_, handle(table), &stored_key, nullptr);
  if (status == MDB_NOTFOUND) return false;
  check_lmdb(status, "write", database_.path_);
  return true;
}

void Transaction::start_new_log() { database_.journal_writer_->start_new_log(); }

void Transaction::commit(bool syncs_journal) {
  if (has_failed_) fail<Corrupt>("a page of '{}' is damaged; run `tstore repair`", database_.path_.native());
  if (auto& journal = database_.journal_writer_)
    put_in_lmdb(Table::header, JournalPosition::key, encode(journal->end(syncs_journal)));
  database_.commit_write(std::exchange(lmdb_, nullptr));
}

void Transaction::check_pages_around(Table table, std::string_view key) const try {
  if (database_.checked_ == Database::Checked::everything) return;
  checked_keys_.resize(table_count);
  auto& checked = checked_keys_[static_cast<std::size_t>(table)];
  if (const auto above = checked.lower_bound(key); above != checked.begin()) {
    const std::optional<std::string_view>& high = std::prev(above)->second;
    if (!high || key < *high) return;
  }
  const KeyBounds bounds = PageCursor(roots_->pages, tree(table)).check_around(key);
  checked.insert_or_assign(bounds.low, bounds.high);
} catch (const BadPage&) {
  has_failed_ = true;
  fail_damaged(table);
}

void Transaction::check_branches() const try { roots_->check_pages(false); } catch (const BadPage&) {
  fail<Corrupt>("a page of '{}' is damaged; run `tstore repair`", database_.path_.native());
}

void Transaction::check_count(Table table) const {
  try {
    const std::uint64_t found = PageCursor(roots_->pages, tree(table)).count_nodes();
    if (found == count(table)) return;
    fail<Corrupt>("the table '{}' in '{}' shows {} of its {} entries; run `tstore repair`",
                  table_names[static_cast<std::size_t>(table)], database_.path_.native(), found, count(table));
  } catch (const BadPage&) {
    fail_damaged(table);
  }
}

void Transaction::move_on() const {
  roots_ = database_.file_.newest();
  if (!check_after_moving_ || std::exchange(checking_, true)) return;
  check_after_moving_();
  checking_ = false;
}

void Transaction::fail_damaged(Table table) const {
  fail<Corrupt>("an entry of the table '{}' in '{}' is damaged; run `tstore repair`",
                table_names[static_cast<std::size_t>(table)], database_.path_.native());
}

}  // namespace tstore::index
