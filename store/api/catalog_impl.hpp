// What stands behind a Store, Snapshot or Transaction: it gives each call its reader or draft, and outlasts a fork.
#pragma once

#include "mmap/base/fork.hpp"
#include "store/commit/draft.hpp"

namespace tstore {

/// All that a forked child needs to open the store again.
struct OpenParameters {
  /// Throws NotFound if another store is at the path by now.
  [[nodiscard]] std::shared_ptr<Connection> reopen() const;

  Path path;
  OpenOptions options;
  FormatFile format;
};

class CatalogImpl {
 public:
  explicit CatalogImpl(std::shared_ptr<const OpenParameters> parameters) : parameters(std::move(parameters)) {}
  virtual ~CatalogImpl() = default;
  CatalogImpl(const CatalogImpl&) = delete;
  CatalogImpl& operator=(const CatalogImpl&) = delete;

  /// `look` may be run a second time, so it must not have effects that a repeat would not replace.
  virtual void with_reader(FunctionRef<void(GenerationReader&)> look) = 0;
  /// Runs `look` once, on a generation that cannot expire.
  virtual void with_pinned_reader(FunctionRef<void(GenerationReader&)> look) { with_reader(look); }
  /// `change` may be run again on a new draft.
  virtual void with_draft(FunctionRef<void(Draft&)> change) = 0;
  /// Runs `work` with whatever lock a reader of it needs, so that `work` can take later locks first and then read.
  virtual void in_turn(FunctionRef<void()> work) { work(); }
  /// Whether it writes straight to the store. Throws what with_draft() would if it cannot write at all.
  [[nodiscard]] virtual bool writes_directly() = 0;
  /// What goes on showing the generation that it shows now. Null if it does so itself, or is a transaction.
  [[nodiscard]] virtual std::shared_ptr<CatalogImpl> held_still() { return nullptr; }
  /// Whether a tensor can be opened only if its elements are visible.
  [[nodiscard]] virtual bool is_snapshot() const { return false; }
  virtual void close() = 0;

  const std::shared_ptr<const OpenParameters> parameters;
};

}  // namespace tstore
