#include "store/api/store_impl.hpp"

#include "mmap/base/parallel.hpp"
#include "store/commit/committer.hpp"

namespace tstore {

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

}  // namespace tstore
