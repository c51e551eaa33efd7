#include "store/generations/record_users.hpp"

namespace tstore {

void for_each_user(const index::Transaction& transaction, std::string_view chunk_key, UserVisitor visit) {
  transaction.scan(index::Table::chunks, chunk_key, [&](const index::Entry& entry) {
    // A key from a damaged record could be the start of very many others.
    const index::Version version(entry);
    if (version.key == chunk_key) visit(RecordUser(version));
    return version.key == chunk_key;
  });
}

std::optional<std::string> visit_some_users(const index::Transaction& transaction, std::string_view prefix,
                                            std::string_view from, UserVisitor visit) {
  return visit_some_versions(transaction, index::Table::chunks, prefix, from, index::versions_per_read,
                             [&](const index::Version& version) { visit(RecordUser(version)); });
}

bool has_user(const index::Transaction& transaction, std::string_view chunk_key, const index::Address& address) {
  bool found = false;
  for_each_user(transaction, chunk_key, [&](const RecordUser& user) { found |= user.address == address; });
  return found;
}

}  // namespace tstore
