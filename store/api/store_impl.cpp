#include "store/api/store_impl.hpp"

#include "mmap/base/parallel.hpp"
#include "store/api/snapshot_impl.hpp"
#include "store/commit/committer.hpp"

namespace tstore {

StoreImpl::StoreImpl(std::shared_ptr<const OpenParameters> parameters, std::shared_ptr<Connection> connection)
    : CatalogImpl(std::move(parameters)) {
  local_->connection = std::move(connection);
}

std::shared_ptr<Connection> StoreImpl::connection() {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  if (closed_) fail<InvalidArgument>("the store is closed");
  if (!local.connection) local.connection = parameters->reopen();
  return local.connection;
}

std::shared_ptr<Connection> StoreImpl::writable_connection() {
  auto connection = this->connection();
  if (parameters->options.mode == Mode::read) fail<ReadOnly>("the store is open for reading only");
  if (!connection->store().writable) fail<ReadOnly>("there is no permission to write to the store");
  return connection;
}

std::shared_ptr<Connection> StoreImpl::connection_for_writing() {
  auto connection = writable_connection();
  if (connection->store().with_writer_state(
          [](const SharedStore::WriterState& state) { return state.transactions.contains(thread_number()); })) {
    fail<InvalidArgument>(
        "this thread has a transaction open, whose rollback would not undo this; write through the transaction");
  }
  return connection;
}

void StoreImpl::with_reader(FunctionRef<void(GenerationReader&)> look) {
  const auto connection = this->connection();
  try {
    // Most reads end long before their generation could be reclaimed, and so need no pin.
    GenerationReader reader(*connection, newest_generation(connection->store()), GenerationReader::Kind::unpinned);
    look(reader);
  } catch (const Expired&) {
    with_pinned_reader(look);
  }
}

void StoreImpl::with_pinned_reader(FunctionRef<void(GenerationReader&)> look) {
  const auto connection = this->connection();
  const Pin pin = Pin::newest(connection->store());
  GenerationReader reader(*connection, pin.generation, GenerationReader::Kind::live);
  look(reader);
}

std::shared_ptr<CatalogImpl> StoreImpl::held_still() {
  const auto connection = this->connection();
  return std::make_shared<SnapshotImpl>(parameters, connection, Pin::newest(connection->store()),
                                        GenerationReader::Kind::live);
}

Generation StoreImpl::commit_draft(const std::shared_ptr<Connection>& connection, FunctionRef<void(Draft&)> change) {
  SharedStore& store = connection->store();
  const WriterMarks::AtWork at_work(store.marks);
  prepare_to_write(*connection);
  // Kept across tries, so that none is ever waited for under the commit lock.
  LengthLocks length_locks;
  std::optional<CommitLock> turn;
  for (int tries = 0;; ++tries) {
    if (tries == tries_without_lock) turn.emplace(store, connection->patience);
    std::optional<Draft> draft(std::in_place, *connection, Draft::Purpose::one_call, length_locks);
    try {
      change(*draft);
      return commit_and_maintain(*connection, *draft, [&] {
        draft.reset();
        turn.reset();
        length_locks = {};
      });
    } catch (const Conflict&) {
      draft.reset();
      if (!turn && length_locks.wait_for_refused(*connection)) --tries;
      // Under the lock, only what another holder of a tensor that is not persistent does can conflict, and only once.
      if (tries > tries_without_lock) throw;
    }
  }
}

std::optional<Generation> StoreImpl::wait(Generation after, std::optional<std::chrono::nanoseconds> timeout) {
  constexpr std::chrono::microseconds longest_pause{2000};
  const auto start = std::chrono::steady_clock::now();
  for (std::chrono::microseconds pause{100};; pause = std::min(2 * pause, longest_pause)) {
    if (const Generation newest = newest_generation(connection()->store()); newest > after) return newest;
    if (timeout && std::chrono::steady_clock::now() - start >= *timeout) return std::nullopt;
    connection()->check_interrupt();
    std::this_thread::sleep_for(pause);
  }
}

void StoreImpl::close_first(std::weak_ptr<Dependent> dependent) {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  std::erase_if(local.dependents, [](const auto& one) { return one.expired(); });
  local.dependents.push_back(std::move(dependent));
}

void StoreImpl::close() {
  Local& local = local_.get();
  std::unique_lock guard(local.mutex);
  const auto dependents = local.dependents;
  guard.unlock();
  std::exception_ptr failure;
  for (const auto& weak : dependents) {
    try {
      if (const auto dependent = weak.lock()) dependent->close();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
  guard.lock();
  closed_ = true;
  const auto connection = std::exchange(local.connection, nullptr);
  guard.unlock();
  if (!connection) return;
  connection->release_holds();
  connection->sync_written();
  finish_upkeep(*connection);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tstore
