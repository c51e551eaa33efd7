// Which versions point at a record. After a restore, several versions of one chunk can share it.
#pragma once

#include "index/versions.hpp"

namespace tstore {

/// A version of a chunk.
struct RecordUser : index::Version {
  explicit RecordUser(const index::Version& version)
      : Version(version), address(index::decode<index::Address>(record)) {}

  index::Address address;
};
/// Must not write.
using UserVisitor = FunctionRef<void(const RecordUser&)>;

/// The versions of one chunk, newest first.
void for_each_user(const index::Transaction& transaction, std::string_view chunk_key, UserVisitor visit);
/// Those of all chunks whose keys start with `prefix`, in parts, as by index::visit_some_versions.
std::optional<std::string> visit_some_users(const index::Transaction& transaction, std::string_view prefix,
                                            std::string_view from, UserVisitor visit);
[[nodiscard]] bool has_user(const index::Transaction& transaction, std::string_view chunk_key,
                            const index::Address& address);

}  // namespace tstore
