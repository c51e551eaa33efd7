#include "store/scope.hpp"

#include <tstore/tensor.hpp>

#include "store/commit/committer.hpp"

namespace tstore {
namespace {

/// Commits, and then lets `release` drop the draft and every lock, since housekeeping must hold none.
Generation commit_and_tidy(Context& context, Draft& draft, FunctionRef<void()> release) {
  Committed committed;
  try {
    committed = commit(draft);
  } catch (...) {
    if (draft.handed_over()) {
      release();
      tidy_after_failure(context);
    }
    throw;
  }
  release();
  if (committed.changed) touch(context.engine().folder.path());  // Caches, such as xarray's, go by this time.
  tidy_after(context, committed);
  return committed.generation;
}

}  // namespace

std::shared_ptr<Context> Opening::reopen() const {
  const Folder folder(path);
  if (folder.open({}).uuid != format.uuid)
    fail<NotFound>("the store that was at '{}' has been replaced by another", path.native());
  return std::make_shared<Context>(Engine::open(folder, format), options);
}

LiveScope::LiveScope(std::shared_ptr<const Opening> opening, std::shared_ptr<Context> context)
    : Scope(std::move(opening)) {
  local_->context = std::move(context);
}

std::shared_ptr<Context> LiveScope::context() {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  if (closed_) fail<InvalidArgument>("the store is closed");
  if (!local.context) local.context = opening->reopen();
  return local.context;
}

std::shared_ptr<Context> LiveScope::writable_context() {
  auto context = this->context();
  if (opening->options.mode == Mode::read) fail<ReadOnly>("the store is open for reading only");
  if (!context->engine().writable) fail<ReadOnly>("there is no permission to write to the store");
  return context;
}

std::shared_ptr<Context> LiveScope::context_for_writing() {
  auto context = writable_context();
  if (context->engine().with_notes(
          [](const Engine::Notes& notes) { return notes.transactions.contains(thread_number()); })) {
    fail<InvalidArgument>(
        "this thread has a transaction open, whose rollback would not undo this; write through the transaction");
  }
  return context;
}

void LiveScope::inspect(FunctionRef<void(State&)> look) {
  const auto context = this->context();
  try {
    // Most reads end long before their generation could be reclaimed, and so need no pin.
    State state(*context, IndexRead(context->engine()).header.generation, State::Kind::live);
    look(state);
  } catch (const Expired&) {
    inspect_pinned(look);
  }
}

void LiveScope::inspect_pinned(FunctionRef<void(State&)> look) {
  const auto context = this->context();
  const Pin pin = Pin::newest(context->engine());
  State state(*context, pin.generation, State::Kind::live);
  look(state);
}

Generation LiveScope::commit_edit(FunctionRef<void(Draft&)> change) {
  const auto context = context_for_writing();
  Engine& engine = context->engine();
  const WriterMarks::AtWork at_work(engine.marks);
  prepare_to_write(*context);
  // Kept across tries, so that none is ever waited for under the commit lock.
  LengthLocks length_locks;
  std::optional<CommitLock> turn;
  for (int tries = 0;; ++tries) {
    if (tries == tries_without_lock) turn.emplace(engine, context->patience);
    std::optional<Draft> draft(std::in_place, *context, Draft::Purpose::one_call, length_locks);
    try {
      change(*draft);
      return commit_and_tidy(*context, *draft, [&] {
        draft.reset();
        turn.reset();
        length_locks = {};
      });
    } catch (const Conflict&) {
      // Under the lock, only what another holder of a tensor that is not persistent does can conflict, and only once.
      if (tries > tries_without_lock) throw;
    }
  }
}

void LiveScope::close() {
  Local& local = local_.get();
  std::unique_lock guard(local.mutex);
  closed_ = true;
  const auto context = std::exchange(local.context, nullptr);
  guard.unlock();
  if (!context) return;
  context->release_holds();
  context->sync_written();
  finish_upkeep(*context);
}

SnapshotScope::SnapshotScope(std::shared_ptr<const Opening> opening, std::shared_ptr<Context> context, Pin pin,
                             State::Kind kind)
    : Scope(std::move(opening)), generation_(pin.generation), kind_(kind) {
  local_->pinned = std::make_shared<const Pinned>(Pinned{std::move(context), std::move(pin)});
}

std::shared_ptr<const SnapshotScope::Pinned> SnapshotScope::pinned() {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  if (closed_) fail<InvalidArgument>("the snapshot is closed");
  if (!local.pinned) {
    const auto context = opening->reopen();
    local.pinned = std::make_shared<const Pinned>(Pinned{context, Pin::at(context->engine(), generation_)});
  }
  return local.pinned;
}

void SnapshotScope::inspect(FunctionRef<void(State&)> look) {
  const auto held = pinned();
  State state(*held->context, generation_, kind_);
  look(state);
}

void SnapshotScope::fail_read_only() { fail<ReadOnly>("a snapshot cannot change; write through the store"); }

void SnapshotScope::close() {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  closed_ = true;
  local.pinned.reset();
}

TransactionScope::Open::Open(std::shared_ptr<Context> context)
    : context(std::move(context)), draft(*this->context, Draft::Purpose::transaction, length_locks) {
  draft.engine().with_notes([&](Engine::Notes& notes) { notes.transactions.insert(thread); });
}

TransactionScope::Open::~Open() {
  draft.engine().with_notes([&](Engine::Notes& notes) { notes.transactions.erase(notes.transactions.find(thread)); });
}

TransactionScope::TransactionScope(std::shared_ptr<const Opening> opening, std::shared_ptr<Context> context,
                                   const TransactionOptions& options)
    : Scope(std::move(opening)) {
  if (options.tag) check_name(*options.tag);
  const WriterMarks::AtWork at_work(context->engine().marks);
  prepare_to_write(*context);
  local_->open = std::make_shared<Open>(std::move(context));
  local_->open->draft.new_tag = options.tag;
}

std::shared_ptr<TransactionScope::Open> TransactionScope::require_open(const Local& local) {
  if (!local.open) fail<InvalidArgument>("the transaction is closed: {}", local.why_closed);
  return local.open;
}

void TransactionScope::end(Local& local, const char* why) {
  if (!local.open) return;
  local.why_closed = why;
  local.open.reset();
}

/// One call's turn. A callback, such as a Python signal handler, may read in the middle of another call, but a change
/// or a commit from there would act on half of that call's work.
class TransactionScope::Call {
 public:
  Call(Local& local, Access access) : local_(local), guard_(local.mutex) {
    if (access == Access::write && local.calls_under_way > 0)
      fail<InvalidArgument>("the transaction is in the middle of another call, which has to return first");
    ++local.calls_under_way;
  }
  ~Call() { --local_.calls_under_way; }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

 private:
  Local& local_;
  std::lock_guard<std::recursive_mutex> guard_;
};

void TransactionScope::inspect(FunctionRef<void(State&)> look) {
  Local& local = local_.get();
  const Call call(local, Access::read);
  look(require_open(local)->draft);
}

void TransactionScope::edit(FunctionRef<void(Draft&)> change) {
  Local& local = local_.get();
  const Call call(local, Access::write);
  const auto open = require_open(local);
  const std::uint64_t changes_before = open->draft.change_count();
  try {
    change(open->draft);
  } catch (const Conflict&) {
    end(local, "it was rolled back after a conflict");
    throw;
  } catch (...) {
    if (open->draft.change_count() != changes_before) end(local, "it was rolled back because a call failed part-way");
    throw;
  }
}

Generation TransactionScope::commit() {
  Local& local = local_.get();
  const Call call(local, Access::write);
  std::shared_ptr<Open> open = require_open(local);
  const auto context = open->context;
  const WriterMarks::AtWork at_work(context->engine().marks);
  end(local, "its commit failed");
  const Generation generation = commit_and_tidy(*context, open->draft, [&] { open.reset(); });
  local.why_closed = "it has been committed; get the tensor from the store";
  return generation;
}

void TransactionScope::close() {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  end(local, "it was rolled back");
}

}  // namespace tstore
