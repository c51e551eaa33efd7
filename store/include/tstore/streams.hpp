// Rows that come one at a time, as in a log or a simulation: writing them, and reading them as they come.
#pragma once

#include <chrono>
#include <memory>

#include <tstore/ragged_array.hpp>

namespace tstore {

class RowBuffer;
class TensorHandle;

struct AppenderOptions {
  /// No row waits longer than this for its commit to begin. If absent, rows wait until the buffer is full.
  std::optional<std::chrono::nanoseconds> flush_every = std::chrono::seconds(1);
  /// It holds one row at least.
  std::size_t buffer_bytes = 4 << 20;
  Cast cast = Cast::checked;
};

/// Gathers rows in memory, and appends them in one commit when their time is up, the buffer is full, or it or its Store
/// is closed. A crash loses the rows that are not yet committed, and never a part of a commit.
///
/// A flush that fails keeps its rows for the next. If it was a timed one, the next append() throws its error, and until
/// then the timer rests. Threads may share it. A forked child needs one of its own, and commits none of its parent's
/// rows.
class Appender {
 public:
  Appender(Appender&&) noexcept = default;
  Appender& operator=(Appender&&) = delete;
  /// Closes it, but can only log a failure.
  ~Appender();

  /// Copies `row`, whose shape is the tensor's without the first axis. If it throws, the row was not taken.
  void append(const View& row) const;
  /// The same for text, bytes and ragged rows. For a tensor of one axis of cells, `row` is one cell.
  void append(const RaggedArray& row) const;
  /// When it returns, every row so far is committed.
  void flush() const;
  /// Flushes, and then takes no more rows. If it throws, it stays open.
  void close() const;

 private:
  friend class Tensor;
  explicit Appender(std::shared_ptr<RowBuffer> buffer) : buffer_(std::move(buffer)) {}
  [[nodiscard]] RowBuffer& buffer() const;

  std::shared_ptr<RowBuffer> buffer_;
};

/// Gives each row of a tensor once, in order, as soon as it is committed. For one thread at a time.
class Follower {
 public:
  /// The next rows: at least one, and no more than 16 MiB of them unless one is larger. Waits if there are none yet.
  /// Returns nothing after the timeout, or if none can come, since the tensor is constant or not a Store's.
  /// Throws Conflict if it was shrunk or restored, since the rows given so far may then no longer be its rows.
  [[nodiscard]] std::optional<View> next();
  /// The same for text, bytes and ragged rows, whose size it takes to be the average.
  [[nodiscard]] std::optional<RaggedArray> next_cells();
  /// The index of the next row.
  [[nodiscard]] std::int64_t position() const { return position_; }

 private:
  friend class Tensor;
  Follower(std::shared_ptr<const TensorHandle> handle, std::int64_t start,
           std::optional<std::chrono::nanoseconds> timeout);
  template <class Rows, class Read>
  std::optional<Rows> next_by(const Read& read);

  std::shared_ptr<const TensorHandle> handle_;
  std::optional<std::chrono::nanoseconds> timeout_;
  std::int64_t position_ = 0;
  std::uint64_t last_reset_ = 0;
};

}  // namespace tstore
