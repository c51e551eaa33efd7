#include "index/builder.hpp"

#include "index/versions.hpp"

namespace tstore::index {
namespace {

constexpr std::size_t batch_bytes = 4 << 20;
// A change in the middle of a table copies its page, which others then share.
constexpr std::size_t bytes_per_change = 256;
// The last value of a batch may be all the attributes of a tensor.
constexpr std::uint64_t room_for_batch = 4 * batch_bytes + (64 << 20);

Path with_new_index(const Path& folder) {
  Database::create(folder);
  return folder;
}

}  // namespace

Builder::Builder(const Path& folder) : database_(with_new_index(folder), {}) {
  transaction_.emplace(database_, Transaction::Kind::write, room_for_batch);
}

void Builder::put(Table table, std::string_view key, std::string_view value) {
  transaction_->put(table, key, value);
  note_change(key.size() + value.size());
}

void Builder::put_version(Table table, std::string_view key, std::uint64_t birth, std::uint64_t death,
                          std::string_view record, std::uint64_t holder) {
  const std::string stored_key = stored_key_of(key, birth);
  put(table, stored_key, stored_value_of(death, record));
  if (death != never) put(Table::held, QueuedVersion{holder, table, stored_key}.key(), {});
}

void Builder::erase(Table table, std::string_view key) {
  transaction_->erase(table, key);
  note_change(key.size());
}

void Builder::note_change(std::size_t bytes) {
  bytes_ += bytes + bytes_per_change;
  if (bytes_ < batch_bytes) return;
  bytes_ = 0;
  transaction_->commit();
  transaction_.emplace(database_, Transaction::Kind::write, room_for_batch);
}

void Builder::finish() {
  transaction_->commit();
  database_.sync();
}

}  // namespace tstore::index
