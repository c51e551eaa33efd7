// One opening of a store, within one process.
#pragma once

#include <thread>

#include "store/disk/patience.hpp"
#include "store/runtime/attribute_cache.hpp"
#include "store/runtime/chunk_cache.hpp"
#include "store/runtime/shared_store.hpp"

namespace tstore {

/// Shared by a Store and its snapshots, transactions and tensors. Thread-safe.
class Context {
 public:
  Context(std::shared_ptr<Engine> engine, const OpenOptions& options);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  [[nodiscard]] Engine& engine() const { return *engine_; }
  [[nodiscard]] const std::shared_ptr<Engine>& shared_engine() const { return engine_; }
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

  /// Notes a mapped tensor that is being changed in place.
  void note_written(Id tensor);
  /// Makes what was stored in those durable, if the store syncs. The destructor does so too, but cannot report failure.
  void sync_written();

  const OpenOptions options;
  const Patience patience;
  const unsigned threads;
  ChunkCache cache;
  AttributeCache attributes;

 private:
  const std::shared_ptr<Engine> engine_;
  std::mutex mutex_;
  std::map<Id, std::weak_ptr<Hold>> holds_;
  std::size_t holds_to_prune_at_ = 0;
  std::set<Id> written_;
};

}  // namespace tstore
