// What stands behind a Transaction.
#pragma once

#include "mmap/base/parallel.hpp"
#include "store/api/catalog_impl.hpp"

namespace tstore {

class TransactionImpl final : public CatalogImpl {
 public:
  TransactionImpl(std::shared_ptr<const OpenParameters> parameters, std::shared_ptr<Connection> connection,
                  const TransactionOptions& options);

  void with_reader(FunctionRef<void(GenerationReader&)> look) override;
  void with_draft(FunctionRef<void(Draft&)> change) override;
  void in_turn(FunctionRef<void()> work) override;
  [[nodiscard]] bool writes_directly() override { return false; }
  void close() override;
  Generation commit();

 private:
  struct Open {
    explicit Open(std::shared_ptr<Connection> connection);
    ~Open();
    Open(const Open&) = delete;
    Open& operator=(const Open&) = delete;

    const std::shared_ptr<Connection> connection;
    const std::uint64_t thread = thread_number();
    const WriterMarks::AtWork at_work{connection->store().marks};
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
