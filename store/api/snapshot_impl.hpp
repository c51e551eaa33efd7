// What stands behind a Snapshot.
#pragma once

#include "store/api/catalog_impl.hpp"

namespace tstore {

class SnapshotImpl final : public CatalogImpl {
 public:
  SnapshotImpl(std::shared_ptr<const OpenParameters> parameters, std::shared_ptr<Connection> connection, Pin pin,
               GenerationReader::Kind kind);

  void with_reader(FunctionRef<void(GenerationReader&)> look) override;
  void with_draft(FunctionRef<void(Draft&)> /*change*/) override { fail_read_only(); }
  [[nodiscard]] bool writes_directly() override { fail_read_only(); }
  [[nodiscard]] bool is_snapshot() const override { return true; }
  void close() override;

 private:
  struct Pinned {
    std::shared_ptr<Connection> connection;
    Pin pin;
  };
  struct Local {
    std::mutex mutex;
    std::shared_ptr<const Pinned> pinned;
  };
  [[noreturn]] static void fail_read_only();
  [[nodiscard]] std::shared_ptr<const Pinned> pinned();

  const Generation generation_;
  const GenerationReader::Kind kind_;
  PerProcess<Local> local_;
  std::atomic<bool> closed_{false};
};

}  // namespace tstore
