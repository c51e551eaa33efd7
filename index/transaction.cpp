#include "index/transaction.hpp"

#include "index/entry_bytes.hpp"

namespace tstore::index {

Transaction::Transaction(Database& database, Kind kind, std::uint64_t added_bytes)
    : database_(database), roots_(database.file_.newest()) {
  if (kind == Kind::write) lmdb_ = database.begin_write(added_bytes);
}

Transaction::~Transaction() {
  if (lmdb_ == nullptr) return;
  mdb_txn_abort(lmdb_);
  database_.writing_ = false;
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
  MDB_val stored_key = to_lmdb(key);
  const std::string stored = WireWriter().raw(bytes_of(value)).field(entry_checksum(table, key, value)).finish();
  MDB_val stored_value = to_lmdb(stored);
  check_lmdb(mdb_put(lmdb_, handle(table), &stored_key, &stored_value, 0), "write", database_.path_);
}

bool Transaction::erase(Table table, std::string_view key) {
  MDB_val stored_key = to_lmdb(key);
  const int status = mdb_del(lmdb_, handle(table), &stored_key, nullptr);
  if (status == MDB_NOTFOUND) return false;
  check_lmdb(status, "write", database_.path_);
  return true;
}

void Transaction::commit() { database_.commit_write(std::exchange(lmdb_, nullptr)); }

void Transaction::check_count(Table table) const {
  try {
    const std::uint64_t found = PageCursor(roots_->pages, tree(table)).count_nodes();
    if (found == count(table)) return;
    fail<Corrupt>("the table '{}' in '{}' shows {} of its {} entries; restore the store from a backup",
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
  fail<Corrupt>("an entry of the table '{}' in '{}' is damaged; restore the store from a backup",
                table_names[static_cast<std::size_t>(table)], database_.path_.native());
}

}  // namespace tstore::index
