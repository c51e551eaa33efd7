// One opening of a store, within one process.
#pragma once

#include <thread>

#include "store/disk/patience.hpp"
#include "store/runtime/attribute_cache.hpp"
#include "store/runtime/chunk_cache.hpp"
#include "store/runtime/shared_store.hpp"

namespace tstore {

/// Shared by a Store and its snapshots, transactions and tensors. Thread-safe.
class Connection {
 public:
  /// `store` is null for a remote.
  Connection(std::shared_ptr<SharedStore> store, const OpenOptions& options);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  [[nodiscard]] SharedStore& store() const { return *store_; }
  [[nodiscard]] const std::shared_ptr<SharedStore>& shared_store() const { return store_; }
  void check_interrupt() const {
    if (options.check_interrupt) options.check_interrupt();
  }

  /// What keeps a tensor alive once it is not persistent. All its handles share one, which only the connection touches.
  struct Hold {
    Id tensor;
    Lock lock;
  };
  [[nodiscard]] std::shared_ptr<Hold> hold_on(Id tensor);
  void become_holder(Hold& hold);
  /// The same, unless nobody else holds the tensor, which is then gone. Returns whether it is held.
  [[nodiscard]] bool join_holders(Hold& hold);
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
  const std::shared_ptr<SharedStore> store_;
  std::mutex mutex_;
  std::map<Id, std::weak_ptr<Hold>> holds_;
  std::size_t holds_to_prune_at_ = 0;
  std::set<Id> written_;
};

}  // namespace tstore
