// Stores, and their transactions and snapshots.
#pragma once

#include <filesystem>

#include <tstore/catalog.hpp>
#include <tstore/remote.hpp>

namespace tstore {

/// A read-only store as of one generation.
///
/// It keeps that generation's data on disk until it is closed, or its last copy and Tensor are destroyed. Threads may
/// share it. A forked child can use it if at that first use the parent still has it open or the generation is tagged;
/// otherwise it may throw Expired.
class Snapshot : public Catalog {
  friend class Store;
  using Catalog::Catalog;
};

/// Changes to many tensors that are committed together or not at all. It reads its own writes, and may exceed memory.
///
/// It rolls back unless committed. A call that fails on its arguments changes nothing; one that fails part-way, or
/// with Conflict, rolls the whole transaction back. It cannot read or change the existing elements of a mapped tensor
/// that is not constant (Unsupported). Threads may share it, and take turns. In a forked child every call throws.
class Transaction : public Editor {
 public:
  Transaction(Transaction&&) noexcept = default;
  Transaction& operator=(Transaction&&) = delete;
  ~Transaction();

  /// Returns the new generation, or the one it read if it changed nothing. Throws Conflict if another commit changed
  /// anything that it read. Whatever the outcome, the transaction and its Tensors are then closed.
  Generation commit();

  /// As the Store's, and part of the commit. Without TagOptions::at, the tag names the generation that the commit
  /// makes. A change by another to a tag that it moves or removes is a Conflict.
  void tag(std::string_view name, const TagOptions& options = {}) const;
  void untag(std::string_view name) const;

 private:
  friend class Store;
  using Editor::Editor;
};

/// A folder of named tensors, which any number of processes and threads may use at once.
///
/// Cheap to copy, and survives fork. Reads never wait for writers. While a Transaction that a thread began is open, its
/// writes through any Store or live Tensor of that folder throw InvalidArgument, since a rollback would not undo them.
class Store : public Editor {
 public:
  /// Throws NotFound, Exists, ReadOnly, Corrupt, InvalidArgument for a path that holds something else, or Unsupported
  /// for a newer format, for writing on a network filesystem, or for a URL, which goes through connect().
  [[nodiscard]] static Store open(const std::filesystem::path& path, const OpenOptions& options = {});
  /// Reads a remote lazily, as it is now; so does the above, given a folder that was pushed to. Its generations count
  /// the versions that were pushed, and all its tensors are chunked. Reads throw Expired once gc() has removed their
  /// version. Changes throw ReadOnly, and diff(), log(), wait(), backup() and push() Unsupported.
  [[nodiscard]] static Store open(std::shared_ptr<ObjectStore> remote, const OpenOptions& options = {});

  [[nodiscard]] bool is_remote() const;
  /// The same remote, showing another of the versions that it had when this was opened. Throws Expired.
  [[nodiscard]] Store remote_at(Generation generation) const;
  /// Absolute, or a remote's location.
  [[nodiscard]] const std::filesystem::path& path() const;
  /// Whether commits survive power loss; see OpenOptions::sync.
  [[nodiscard]] bool syncs() const;
  /// 32 hexadecimal digits that tell it from any other store, a backup of it included.
  [[nodiscard]] std::string id() const;

  /// Reads the newest generation, and blocks no other writer. Throws ReadOnly in Mode::read.
  [[nodiscard]] Transaction transaction(const TransactionOptions& options = {}) const;
  /// Runs `function(transaction)` and commits, from the start again after each Conflict. Returns what it returned.
  /// A Tensor from the transaction is closed by then.
  template <class Function>
  auto retry(Function&& function, const TransactionOptions& options = {}) const {
    using Result = std::invoke_result_t<Function&, Transaction&>;
    if constexpr (std::is_void_v<Result>) {
      run_until_committed(std::ref(function), options);
    } else {
      std::optional<Result> result;
      run_until_committed([&](Transaction& transaction) { result.emplace(function(transaction)); }, options);
      return std::move(*result);
    }
  }

  /// The newest generation.
  [[nodiscard]] Snapshot snapshot() const;
  /// Shows the mapped tensors that the tag has copied as constant ones. Throws NotFound.
  [[nodiscard]] Snapshot snapshot(std::string_view tag) const;
  /// A generation that is the newest, tagged, or held by a snapshot in any process. Otherwise it may throw Expired.
  [[nodiscard]] Snapshot snapshot(Generation generation) const;

  /// Commits a generation that keeps today's data, under a name, until untag(). Throws Exists. It copies each mapped
  /// tensor that can change, as found, unless the last such copy is the same. Tensors that are not persistent are left
  /// out. Returns the generation that the tag names.
  Generation tag(std::string_view name, const TagOptions& options = {}) const;
  [[nodiscard]] std::map<std::string, Generation> tags() const;
  /// Throws NotFound.
  void untag(std::string_view name) const;
  /// Commits a generation equal to the tag's. A constant tensor stays constant. Mapped elements are copied back in
  /// place just after the commit, so views see them; if that is cut short, restore again. Throws Unsupported, naming
  /// them, if the tag lacks such elements. Tensors that are not persistent are left alone, and if one has a name that
  /// the tag needs, this throws Exists.
  Generation restore(std::string_view tag, const RestoreOptions& options = {}) const;

  /// The names that differ, in order; without `to`, from the newest generation. The store's own attributes are left
  /// out. It takes time in proportion to what tags and snapshots hold of earlier generations and to what changed, and
  /// reads the mapped tensors that can change. Throws as snapshot() does.
  [[nodiscard]] std::vector<Difference> diff(const Version& from, const std::optional<Version>& to = {}) const;

  /// Returns the newest generation as soon as it is later than `after`, or nothing once the timeout has passed.
  std::optional<Generation> wait(Generation after, std::optional<std::chrono::nanoseconds> timeout = {}) const;
  /// The last 1,000 commits, oldest first.
  [[nodiscard]] std::vector<LogEntry> log() const;

  // These five run beside readers and writers.

  [[nodiscard]] Usage usage() const;
  /// Checks the index, and all data of the newest generation and of every tag. Overwriting whole damaged chunks mends
  /// them, and repair() the index.
  [[nodiscard]] std::vector<Damage> verify(const ProgressCallback& progress = {}) const;
  /// Gives back all dead space now, and mends the journal. Writers do most of this as they go.
  void compact(const ProgressCallback& progress = {}) const;
  /// Copies the newest generation and the tags to a new folder, which appears only when complete, and has no wider
  /// permissions. Throws Exists. Mapped tensors that are being written meanwhile are copied as found.
  ///
  /// From a damaged store it saves all that is healthy, and then throws Corrupt, naming the rest. That stays damaged in
  /// the backup, and never reads as the fill value.
  void backup(const std::filesystem::path& destination, const ProgressCallback& progress = {}) const;
  /// Sends what the remote lacks of the newest generation and the tags, and then shows it all at once. Tags that were
  /// removed here since are removed there. After a failure, the next push keeps what had arrived. Throws Conflict if
  /// that would replace what this store has neither pushed nor pulled.
  Traffic push(const std::shared_ptr<ObjectStore>& remote, const PushOptions& options = {}) const;

 private:
  using Editor::Editor;
  void run_until_committed(const std::function<void(Transaction&)>& function, const TransactionOptions& options) const;
};

}  // namespace tstore
