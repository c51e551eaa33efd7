// What stands behind an Appender.
#pragma once

#include <condition_variable>
#include <thread>

#include <tstore/streams.hpp>

#include "store/api/store_impl.hpp"
#include "store/api/tensor_handle.hpp"

namespace tstore {

/// Thread-safe. A flush takes its mutex before any lock of the store, and `mutex_` is a short one.
class RowBuffer final : public StoreImpl::Dependent {
 public:
  /// A forked child never destroys it.
  [[nodiscard]] static std::shared_ptr<RowBuffer> open(std::shared_ptr<const TensorHandle> handle,
                                                       const AppenderOptions& options);
  ~RowBuffer() override;
  RowBuffer(const RowBuffer&) = delete;
  RowBuffer& operator=(const RowBuffer&) = delete;

  void append(const View& row);
  void append(const RaggedArray& row);
  void flush();
  void close() override;

 private:
  using Clock = std::chrono::steady_clock;

  RowBuffer(std::shared_ptr<const TensorHandle> handle, const TensorInfo& tensor, const AppenderOptions& options);
  [[nodiscard]] bool is_inherited() const { return epoch_ != fork_epoch(); }
  [[nodiscard]] StoreImpl& store() const { return static_cast<StoreImpl&>(*handle_->impl); }
  void check_row(const Shape& shape, FunctionRef<void()> check_values) const;
  /// Waits for room, and lets `add` put a row among those that wait.
  void take_row(FunctionRef<void()> add);
  void commit_flushing();
  void flush_on_time();

  const std::shared_ptr<const TensorHandle> handle_;
  const AppenderOptions options_;
  const DType dtype_;
  /// For a ragged tensor these two are of the cells, and each of their values has `inner_shape_`.
  const Shape row_shape_;
  const std::size_t row_bytes_;
  const Shape inner_shape_;
  const std::int64_t capacity_;
  const std::uint64_t epoch_ = fork_epoch();

  struct Rows {
    void add(const Rows& later);

    std::vector<std::byte> bytes;
    std::int64_t count = 0;
    /// Of each cell of a ragged tensor, or -1 for a missing one.
    std::vector<std::int64_t> lengths;
  };
  std::mutex mutex_;
  std::condition_variable changed_;
  Rows waiting_;
  /// When the first of those came.
  Clock::time_point oldest_;
  /// Of a timed flush, until a caller has been told.
  std::exception_ptr failure_;
  bool is_closed_ = false;
  bool is_ending_ = false;

  std::timed_mutex flush_mutex_;
  /// The thread_number() that holds it.
  std::atomic<std::uint64_t> flusher_{0};
  Rows flushing_;
  std::thread timer_;
};

}  // namespace tstore
