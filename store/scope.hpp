// What stands behind a Store, Snapshot or Transaction: it supplies the state for each call, and outlasts a fork.
#pragma once

#include "mmap/base/fork.hpp"
#include "mmap/base/parallel.hpp"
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

class TransactionScope final : public Scope {
 public:
  TransactionScope(std::shared_ptr<const Opening> opening, std::shared_ptr<Context> context,
                   const TransactionOptions& options);

  void inspect(FunctionRef<void(State&)> look) override;
  void edit(FunctionRef<void(Draft&)> change) override;
  [[nodiscard]] bool writes_directly() override { return false; }
  void close() override;
  Generation commit();

 private:
  struct Open {
    explicit Open(std::shared_ptr<Context> context);
    ~Open();
    Open(const Open&) = delete;
    Open& operator=(const Open&) = delete;

    const std::shared_ptr<Context> context;
    const std::uint64_t thread = thread_number();
    const WriterMarks::AtWork at_work{context->engine().marks};
    LengthLocks length_locks;
    Draft draft;
  };
  struct Local {
    /// Recursive, because a copy reads from the transaction that it writes to.
    std::recursive_mutex mutex;
    std::shared_ptr<Open> open;
    const char* why_closed = "it belongs to the process that began it";
    int calls_under_way = 0;
  };
  class Call;
  [[nodiscard]] static std::shared_ptr<Open> require_open(const Local& local);
  static void end(Local& local, const char* why);

  PerProcess<Local> local_;
};

}  // namespace tstore
