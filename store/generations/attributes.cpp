#include "store/generations/attributes.hpp"

#include "store/schema/attributes.hpp"

namespace tstore {

Attributes find_attributes(const index::Transaction& transaction, Id owner, Generation generation) {
  auto found = index::find_record<index::Attrs>(transaction, index::Table::attrs, index::number_key(owner), generation);
  return found ? std::move(found->values) : Attributes{};
}

std::shared_ptr<const StoredAttributes> cached_attributes(Connection& connection, Id owner, Generation generation) {
  auto known = connection.attributes.find(owner);
  if (known && known->birth <= generation && generation <= known->seen_at) return known->attributes;

  const IndexRead read(connection.store(), generation);
  const auto version = find_version(read.transaction, index::Table::attrs, index::number_key(owner), generation);
  if (!version) return std::make_shared<const StoredAttributes>();
  if (!known || known->birth != version->birth) {
    StoredAttributes decoded{index::decode<index::Attrs>(version->record).values};
    decoded.bytes = size_of(decoded.values);
    known = {owner, version->birth, generation, std::make_shared<const StoredAttributes>(std::move(decoded))};
  }
  known->seen_at = generation;
  connection.attributes.put(*known);
  return known->attributes;
}

}  // namespace tstore
