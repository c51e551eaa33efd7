#include "store/api/transaction_impl.hpp"

#include "store/commit/committer.hpp"
#include "store/schema/checks.hpp"

namespace tstore {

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
