// One opening of a store, within one process.
#pragma once

#include <thread>

#include "store/engine/chunk_cache.hpp"
#include "store/engine/engine.hpp"

namespace tstore {

/// Shared by a Store and its snapshots, transactions and tensors. Thread-safe.
class Context {
 public:
  Context(std::shared_ptr<Engine> engine, const OpenOptions& options);

  [[nodiscard]] Engine& engine() const { return *engine_; }
  void check_interrupt() const {
    if (options.check_interrupt) options.check_interrupt();
  }

  /// Keeps a tensor that is not persistent alive, until the result is dropped or release_holds() is called.
  [[nodiscard]] std::shared_ptr<const Lock> hold(Id tensor);
  /// Like hold(), but null if nobody else holds it, in which case it is gone.
  [[nodiscard]] std::shared_ptr<const Lock> join_holders(Id tensor);
  void release_holds();

  /// Which threads have a transaction open.
  void add_transaction(std::thread::id thread);
  void remove_transaction(std::thread::id thread);
  [[nodiscard]] bool has_transaction(std::thread::id thread);

  const OpenOptions options;
  const unsigned threads;
  ChunkCache cache;

 private:
  [[nodiscard]] std::shared_ptr<const Lock> take_hold(Id tensor, bool needs_company);

  const std::shared_ptr<Engine> engine_;
  std::mutex mutex_;
  std::map<Id, std::weak_ptr<Lock>> holds_;
  std::multiset<std::thread::id> transactions_;
};

}  // namespace tstore
