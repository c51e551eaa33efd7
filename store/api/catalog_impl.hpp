// What stands behind a Store, Snapshot or Transaction: it supplies the state for each call, and outlasts a fork.
#pragma once

#include "mmap/base/fork.hpp"
#include "store/commit/draft.hpp"

namespace tstore {

/// All that a forked child needs to open the store again.
struct Opening {
  /// Throws NotFound if another store is at the path by now.
  [[nodiscard]] std::shared_ptr<Context> reopen() const;

  Path path;
  OpenOptions options;
  Format format;
};

class Scope {
 public:
  explicit Scope(std::shared_ptr<const Opening> opening) : opening(std::move(opening)) {}
  virtual ~Scope() = default;
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  /// `look` may be run a second time, so it must not have effects that a repeat would not replace.
  virtual void inspect(FunctionRef<void(State&)> look) = 0;
  /// Runs `look` once, on a state that cannot expire.
  virtual void inspect_pinned(FunctionRef<void(State&)> look) { inspect(look); }
  /// `change` may be run again on a new draft.
  virtual void edit(FunctionRef<void(Draft&)> change) = 0;
  /// Whether it writes straight to the store. Throws what edit() would if it cannot write at all.
  [[nodiscard]] virtual bool writes_directly() = 0;
  /// Whether a tensor can be opened only if its elements are visible.
  [[nodiscard]] virtual bool is_snapshot() const { return false; }
  virtual void close() = 0;

  const std::shared_ptr<const Opening> opening;
};

}  // namespace tstore
