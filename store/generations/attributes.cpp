#include "store/generations/attributes.hpp"

#include "store/schema/attributes.hpp"

namespace tstore {

Attributes find_attributes(const index::Transaction& transaction, Id owner, Generation generation) {
  index::Attrs all = find_attrs(transaction, owner, generation);
  if (all.bundle.size() == all.count) return std::move(all.bundle);
  Attributes found;
  for_each_visible(transaction, index::Table::attributes, index::number_key(owner), generation,
                   [&](const index::Version& version) {
                     auto [key, value] = index::decode<index::Attribute>(version.record);
                     found.emplace(std::move(key), std::move(value));
                   });
  if (found.size() != all.count)
    fail<Corrupt>("the index lists {} of its {} attributes; run `tstore repair`", found.size(), all.count);
  return found;
}

std::optional<std::string> find_attribute(const index::Transaction& transaction, Id owner, const index::Attrs& all,
                                          std::string_view key, Generation generation) {
  if (all.bundle.size() == all.count) return value_in(all.bundle, key);
  auto found = index::find_record<index::Attribute>(transaction, index::Table::attributes,
                                                    index::attribute_key(owner, key), generation);
  return found && found->key == key ? std::optional(std::move(found->value)) : std::nullopt;
}

index::Attrs find_attrs(const index::Transaction& transaction, Id owner, Generation generation) {
  return index::find_record<index::Attrs>(transaction, index::Table::attrs, index::number_key(owner), generation)
      .value_or(index::Attrs{});
}

std::shared_ptr<const index::Attrs> cached_attrs(Connection& connection, Id owner, Generation generation) {
  auto known = connection.attributes.find(owner);
  if (known && known->birth <= generation && generation <= known->seen_at) return known->attributes;

  const IndexRead read(connection.store(), generation);
  const auto version = find_version(read.transaction, index::Table::attrs, index::number_key(owner), generation);
  if (!version) return std::make_shared<const index::Attrs>();
  if (!known || known->birth != version->birth) {
    known = {owner, version->birth, generation,
             std::make_shared<const index::Attrs>(index::decode<index::Attrs>(version->record))};
  }
  known->seen_at = generation;
  connection.attributes.put(*known);
  return known->attributes;
}

}  // namespace tstore
