#include "store/api/transaction_impl.hpp"

#include "store/commit/committer.hpp"
#include "store/operations/tags.hpp"
#include "store/schema/checks.hpp"

namespace tstore {

TransactionImpl::Open::Open(std::shared_ptr<Connection> connection)
    : connection(std::move(connection)), draft(*this->connection, Draft::Purpose::transaction, length_locks) {
  draft.store().with_writer_state([&](SharedStore::WriterState& state) { state.transactions.insert(thread); });
}

TransactionImpl::Open::~Open() {
  draft.store().with_writer_state(
      [&](SharedStore::WriterState& state) { state.transactions.erase(state.transactions.find(thread)); });
}

TransactionImpl::TransactionImpl(std::shared_ptr<const OpenParameters> parameters,
                                 std::shared_ptr<Connection> connection, const TransactionOptions& options)
    : CatalogImpl(std::move(parameters)) {
  if (options.tag) check_name(*options.tag);
  check_message(options.message);
  const WriterMarks::AtWork at_work(connection->store().marks);
  prepare_to_write(*connection);
  local_->open = std::make_shared<Open>(std::move(connection));
  Draft& draft = local_->open->draft;
  if (options.tag) add_tag(draft, *options.tag, {.mapped = options.mapped});
  if (!options.message.empty()) draft.message = options.message;
}

std::shared_ptr<TransactionImpl::Open> TransactionImpl::require_open(const Local& local) {
  if (!local.open) fail<InvalidArgument>("the transaction is closed: {}", local.why_closed);
  return local.open;
}

void TransactionImpl::end(Local& local, const char* why) {
  if (!local.open) return;
  local.why_closed = why;
  local.open.reset();
}

/// One call's turn. A callback, such as a Python signal handler, may read in the middle of another call, but a change
/// or a commit from there would act on half of that call's work.
class TransactionImpl::Call {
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

void TransactionImpl::with_reader(FunctionRef<void(GenerationReader&)> look) {
  Local& local = local_.get();
  const Call call(local, Access::read);
  look(require_open(local)->draft);
}

void TransactionImpl::with_draft(FunctionRef<void(Draft&)> change) {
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

void TransactionImpl::in_turn(FunctionRef<void()> work) {
  const std::lock_guard guard(local_.get().mutex);
  work();
}

Generation TransactionImpl::commit() {
  Local& local = local_.get();
  const Call call(local, Access::write);
  std::shared_ptr<Open> open = require_open(local);
  const auto connection = open->connection;
  const WriterMarks::AtWork at_work(connection->store().marks);
  end(local, "its commit failed");
  const Generation generation = commit_and_maintain(*connection, open->draft, [&] { open.reset(); });
  local.why_closed = "it has been committed; get the tensor from the store";
  return generation;
}

void TransactionImpl::close() {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  end(local, "it was rolled back");
}

}  // namespace tstore
