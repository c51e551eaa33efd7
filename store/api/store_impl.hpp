// What stands behind a Store.
#pragma once

#include "store/api/catalog_impl.hpp"

namespace tstore {

/// A Store: each call sees the newest generation, and each edit is a commit.
class LiveScope final : public Scope {
 public:
  LiveScope(std::shared_ptr<const Opening> opening, std::shared_ptr<Context> context);

  void inspect(FunctionRef<void(State&)> look) override;
  void inspect_pinned(FunctionRef<void(State&)> look) override;
  void edit(FunctionRef<void(Draft&)> change) override { commit_edit(change); }
  [[nodiscard]] bool writes_directly() override { return context_for_writing() != nullptr; }
  void close() override;

  Generation commit_edit(FunctionRef<void(Draft&)> change);
  [[nodiscard]] std::shared_ptr<Context> context();
  /// Throws ReadOnly.
  [[nodiscard]] std::shared_ptr<Context> writable_context();

 private:
  /// Also refuses a thread that has a transaction open.
  [[nodiscard]] std::shared_ptr<Context> context_for_writing();

  struct Local {
    std::mutex mutex;
    std::shared_ptr<Context> context;
  };
  PerProcess<Local> local_;
  std::atomic<bool> closed_{false};
};

}  // namespace tstore
