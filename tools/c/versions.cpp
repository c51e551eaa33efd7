// Transactions, snapshots and tags.
#include "tools/c/arguments.hpp"
#include "tools/c/boundary.hpp"
#include "tools/c/handles.hpp"
#include "tools/c/results.hpp"

using namespace tstore;
using namespace tstore::c;

namespace {

Mapped mapped_from(int flags) { return (flags & TSTORE_SKIP_MAPPED) != 0 ? Mapped::skip : Mapped::keep; }

/// Calls `change` with a Store or a Transaction, whose calls for tags have no common base.
template <class Change>
void change_tags(tstore_store* store, const Change& change) {
  static_cast<void>(editor_of(store));
  if (const auto* transaction = std::get_if<Transaction>(&store->object)) return change(*transaction);
  change(store_of(store));
}

}  // namespace

int tstore_transaction(tstore_store* store, const char* message, tstore_store** transaction) {
  return guarded([&] {
    auto& result = cleared(transaction, "transaction");
    result = new tstore_store{store_of(store).transaction({.message = message == nullptr ? "" : message})};
  });
}

int tstore_commit(tstore_store* transaction, uint64_t* generation) {
  return guarded([&] {
    auto* open = std::get_if<Transaction>(&required(transaction, "transaction").object);
    if (open == nullptr) fail<InvalidArgument>("the argument 'transaction' is a store or a snapshot");
    set_if_wanted(generation, open->commit());
  });
}

int tstore_snapshot(tstore_store* store, const char* tag, tstore_store** snapshot) {
  return guarded([&] {
    auto& result = cleared(snapshot, "snapshot");
    result = new tstore_store{tag == nullptr ? store_of(store).snapshot() : store_of(store).snapshot(tag)};
  });
}

int tstore_snapshot_at(tstore_store* store, uint64_t generation, tstore_store** snapshot) {
  return guarded([&] {
    auto& result = cleared(snapshot, "snapshot");
    result = new tstore_store{store_of(store).snapshot(generation)};
  });
}

int tstore_tag(tstore_store* store, const char* name, int flags) {
  return guarded([&] {
    check_flags(flags, TSTORE_OVERWRITE | TSTORE_EXIST_OK | TSTORE_SKIP_MAPPED);
    const TagOptions options{.mapped = mapped_from(flags),
                             .overwrite = (flags & TSTORE_OVERWRITE) != 0,
                             .exist_ok = (flags & TSTORE_EXIST_OK) != 0};
    change_tags(store, [&](const auto& target) { target.tag(text_from(name, "name"), options); });
  });
}

int tstore_untag(tstore_store* store, const char* name) {
  return guarded([&] { change_tags(store, [&](const auto& target) { target.untag(text_from(name, "name")); }); });
}

int tstore_tags(tstore_store* store, char*** names) {
  return guarded([&] {
    auto& result = cleared(names, "names");
    result = new_keys(store_of(store).tags());
  });
}

int tstore_restore(tstore_store* store, const char* tag, int flags) {
  return guarded([&] {
    check_flags(flags, TSTORE_SKIP_MAPPED);
    store_of(store).restore(text_from(tag, "tag"), {.mapped = mapped_from(flags)});
  });
}
