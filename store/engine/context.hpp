// One opening of a store, within one process.
#pragma once

#include <thread>

#include "store/engine/attribute_cache.hpp"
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

  /// What keeps a tensor alive once it is not persistent. All its handles share one, which only the context touches.
  struct Hold {
    Id tensor;
    Lock lock;
  };
  [[nodiscard]] std::shared_ptr<Hold> hold_on(Id tensor);
  /// Locks the hold. With `needs_company`, returns false if nobody else holds the tensor, which is then gone.
  bool take(Hold& hold, bool needs_company);
  void release_holds();

  /// Which threads have a transaction open.
  void add_transaction(std::thread::id thread);
  void remove_transaction(std::thread::id thread);
  [[nodiscard]] bool has_transaction(std::thread::id thread);

  const OpenOptions options;
  const unsigned threads;
  ChunkCache cache;
  AttributeCache attributes;

 private:
  const std::shared_ptr<Engine> engine_;
  std::mutex mutex_;
  std::map<Id, std::weak_ptr<Hold>> holds_;
  std::size_t holds_to_prune_at_ = 0;
  std::multiset<std::thread::id> transactions_;
};

}  // namespace tstore
