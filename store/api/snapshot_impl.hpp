// What stands behind a Snapshot.
#pragma once

#include "store/api/catalog_impl.hpp"

namespace tstore {

class SnapshotScope final : public Scope {
 public:
  SnapshotScope(std::shared_ptr<const Opening> opening, std::shared_ptr<Context> context, Pin pin, State::Kind kind);

  void inspect(FunctionRef<void(State&)> look) override;
  void edit(FunctionRef<void(Draft&)> /*change*/) override { fail_read_only(); }
  [[nodiscard]] bool writes_directly() override { fail_read_only(); }
  [[nodiscard]] bool is_snapshot() const override { return true; }
  void close() override;

 private:
  struct Pinned {
    std::shared_ptr<Context> context;
    Pin pin;
  };
  struct Local {
    std::mutex mutex;
    std::shared_ptr<const Pinned> pinned;
  };
  [[noreturn]] static void fail_read_only();
  [[nodiscard]] std::shared_ptr<const Pinned> pinned();

  const Generation generation_;
  const State::Kind kind_;
  PerProcess<Local> local_;
  std::atomic<bool> closed_{false};
};

}  // namespace tstore
