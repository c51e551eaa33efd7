// The attributes that a generation sees.
#pragma once

#include "store/generations/index_read.hpp"
#include "store/runtime/connection.hpp"

namespace tstore {

[[nodiscard]] Attributes find_attributes(const index::Transaction& transaction, Id owner, Generation generation);
/// `all` is the owner's record of Table::attrs.
[[nodiscard]] std::optional<std::string> find_attribute(const index::Transaction& transaction, Id owner,
                                                        const index::Attrs& all, std::string_view key,
                                                        Generation generation);
/// That record, which is empty for an owner with no attributes.
[[nodiscard]] index::Attrs find_attrs(const index::Transaction& transaction, Id owner, Generation generation);
/// The same through the connection's cache. Throws Expired.
[[nodiscard]] std::shared_ptr<const index::Attrs> cached_attrs(Connection& connection, Id owner, Generation generation);

}  // namespace tstore
