#include "store/generations/pin.hpp"

#include <tstore/checks.hpp>

#include "store/schema/descriptor.hpp"

namespace tstore {
namespace {

using index::Table;

Pin pin_stable(SharedStore& store, FunctionRef<Generation()> look) {
  for (Generation generation = look();;) {
    Lock lock = store.locks->share(lock_byte::pin(generation));
    // A commit between the look and the lock may have reclaimed this generation, so look again.
    const Generation now = look();
    if (now == generation) return {generation, std::move(lock)};
    generation = now;
  }
}

}  // namespace

Generation find_tag(const index::Transaction& transaction, std::string_view tag) {
  const auto bytes = is_valid_name(tag) ? transaction.get(Table::tags, tag) : std::nullopt;
  if (!bytes) fail<NotFound>("there is no tag '{}'", tag);
  return index::decode<index::Tag>(*bytes).generation;
}

std::multimap<Generation, std::string> tags_by_generation(const index::Transaction& transaction) {
  std::multimap<Generation, std::string> tags;
  transaction.scan(Table::tags, {}, [&](const index::Entry& entry) {
    tags.emplace(index::decode<index::Tag>(entry.value).generation, entry.key);
    return true;
  });
  return tags;
}

Pin Pin::newest(SharedStore& store) {
  return pin_stable(store, [&] { return IndexRead(store).header.generation; });
}

Pin Pin::tagged(SharedStore& store, std::string_view tag) {
  return pin_stable(store, [&] { return find_tag(IndexRead(store).transaction, tag); });
}

Pin Pin::at(SharedStore& store, Generation generation) {
  return pin_stable(store, [&] {
    const IndexRead whole(store, generation);
    return generation;
  });
}

}  // namespace tstore
