// The attributes that a generation sees.
#pragma once

#include "store/generations/index_read.hpp"
#include "store/runtime/connection.hpp"

namespace tstore {

[[nodiscard]] Attributes find_attributes(const index::Transaction& transaction, Id owner, Generation generation);
/// The same through the connection's cache. Throws Expired.
[[nodiscard]] std::shared_ptr<const StoredAttributes> cached_attributes(Connection& connection, Id owner,
                                                                        Generation generation);

}  // namespace tstore
