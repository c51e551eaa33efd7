#include "store/generations/pin.hpp"

#include <tstore/checks.hpp>

#include "mmap/base/text.hpp"
#include "store/schema/descriptor.hpp"

namespace tstore {
namespace {

using index::Table;

constexpr int most_scans = 20;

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

std::optional<Generation> look_for_tag(const index::Transaction& transaction, std::string_view tag) {
  const auto bytes = is_valid_name(tag) ? transaction.get(Table::tags, tag) : std::nullopt;
  return bytes ? std::optional(index::decode<index::Tag>(*bytes).generation) : std::nullopt;
}

Generation find_tag(const index::Transaction& transaction, std::string_view tag) {
  const auto generation = look_for_tag(transaction, tag);
  if (!generation) fail<NotFound>("there is no tag '{}'", tag);
  return *generation;
}

void check_tag_is_free(const index::Transaction& transaction, std::string_view tag) {
  if (transaction.get(Table::tags, tag))
    fail<Exists>("the tag {} exists; choose another name, or overwrite it", quote(tag));
}

// A scan that writers overtook could miss both a tag and the one that replaced it, but then the next would differ.
std::multimap<Generation, std::string> tags_by_generation(SharedStore& store) {
  int scans = 0;
  for (std::optional<std::multimap<Generation, std::string>> earlier;;) {
    const IndexRead read(store);
    std::multimap<Generation, std::string> tags;
    read.transaction.scan(Table::tags, {}, [&](const index::Entry& entry) {
      tags.emplace(index::decode<index::Tag>(entry.value).generation, entry.key);
      return true;
    });
    if (read.is_at_header() || tags == earlier || ++scans == most_scans) return tags;
    earlier = std::move(tags);
  }
}

Pin Pin::newest(SharedStore& store) {
  return pin_stable(store, [&] { return newest_generation(store); });
}

Pin Pin::tagged(SharedStore& store, std::string_view tag) {
  return pin_stable(store, [&] { return find_tag(IndexRead(store).transaction, tag); });
}

Pin Pin::of(SharedStore& store, const Version& version) {
  const auto* tag = std::get_if<std::string>(&version);
  return tag != nullptr ? tagged(store, *tag) : at(store, std::get<Generation>(version));
}

Pin Pin::at(SharedStore& store, Generation generation) {
  return pin_stable(store, [&] {
    const IndexRead whole(store, generation);
    return generation;
  });
}

}  // namespace tstore
