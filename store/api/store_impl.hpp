// What stands behind a Store.
#pragma once

#include "store/api/catalog_impl.hpp"

namespace tstore {

/// A Store: each call sees the newest generation, and each edit is a commit.
class StoreImpl final : public CatalogImpl {
 public:
  StoreImpl(std::shared_ptr<const OpenParameters> parameters, std::shared_ptr<Connection> connection);

  void with_reader(FunctionRef<void(GenerationReader&)> look) override;
  void with_pinned_reader(FunctionRef<void(GenerationReader&)> look) override;
  void with_draft(FunctionRef<void(Draft&)> change) override { commit_draft(change); }
  [[nodiscard]] bool writes_directly() override { return connection_for_writing() != nullptr; }
  [[nodiscard]] std::shared_ptr<CatalogImpl> held_still() override;
  void close() override;

  struct Dependent {
    virtual ~Dependent() = default;
    virtual void close() = 0;
  };
  /// close() closes it first, and in the end throws what that threw.
  void close_first(std::weak_ptr<Dependent> dependent);
  /// As Store::wait.
  std::optional<Generation> wait(Generation after, std::optional<std::chrono::nanoseconds> timeout);

  Generation commit_draft(FunctionRef<void(Draft&)> change) { return commit_draft(connection_for_writing(), change); }
  static Generation commit_draft(const std::shared_ptr<Connection>& connection, FunctionRef<void(Draft&)> change);
  [[nodiscard]] std::shared_ptr<Connection> connection();
  /// Throws ReadOnly.
  [[nodiscard]] std::shared_ptr<Connection> writable_connection();

 private:
  /// Also refuses a thread that has a transaction open.
  [[nodiscard]] std::shared_ptr<Connection> connection_for_writing();

  struct Local {
    std::mutex mutex;
    std::shared_ptr<Connection> connection;
    std::vector<std::weak_ptr<Dependent>> dependents;
  };
  PerProcess<Local> local_;
  std::atomic<bool> closed_{false};
};

}  // namespace tstore
