#include "store/api/appender.hpp"

#include "buffers/view/copy.hpp"
#include "mmap/base/log.hpp"
#include "mmap/base/parallel.hpp"
#include "mmap/base/signals.hpp"
#include "store/operations/elements.hpp"
#include "store/operations/ragged.hpp"

namespace tstore {

Appender::~Appender() = default;

RowBuffer& Appender::buffer() const {
  if (!buffer_) fail<InvalidArgument>("the appender was moved from");
  return *buffer_;
}

void Appender::append(const View& row) const { buffer().append(row); }
void Appender::append(const RaggedArray& row) const { buffer().append(row); }
void Appender::flush() const { buffer().flush(); }
void Appender::close() const { buffer().close(); }

std::shared_ptr<RowBuffer> RowBuffer::open(std::shared_ptr<const TensorHandle> handle, const AppenderOptions& options) {
  std::optional<TensorInfo> described;
  handle->with_reader("append to", [&](GenerationReader& reader, const Descriptor& tensor) {
    if (!handle->impl->writes_directly())
      fail<InvalidArgument>("a transaction commits its rows together by itself, so it needs no appender; use append");
    described = info_of(reader, tensor);
    if (described->shape.empty()) fail<InvalidArgument>("it has no axis to append along");
    if (options.flush_every && options.flush_every->count() < 0) fail<InvalidArgument>("flush_every is negative");
    check_changeable(tensor);
  });
  auto& store = static_cast<StoreImpl&>(*handle->impl);
  std::shared_ptr<RowBuffer> buffer(new RowBuffer(std::move(handle), *described, options), [](const RowBuffer* ending) {
    if (!ending->is_inherited()) delete ending;
  });
  store.close_first(buffer);
  return buffer;
}

RowBuffer::RowBuffer(std::shared_ptr<const TensorHandle> handle, const TensorInfo& tensor,
                     const AppenderOptions& options)
    : handle_(std::move(handle)),
      options_(options),
      dtype_(tensor.dtype),
      row_shape_(outer_shape(Shape(std::span(tensor.shape).subspan(1)))),
      row_bytes_(byte_count(row_shape_, handle_->is_ragged ? sizeof(std::int64_t) : item_size(dtype_))),
      inner_shape_(inner_shape(tensor.shape)),
      capacity_(static_cast<std::int64_t>(
          std::clamp<std::size_t>(options.buffer_bytes / std::max<std::size_t>(row_bytes_, 1), 1, INT64_MAX))) {
  const SignalsBlocked blocked;
  if (options.flush_every) timer_ = std::thread([this] { flush_on_time(); });
}

RowBuffer::~RowBuffer() {
  {
    const std::lock_guard guard(mutex_);
    is_ending_ = true;
    changed_.notify_all();
  }
  if (timer_.joinable()) timer_.join();
  try {
    flush();
  } catch (const std::exception& error) {
    log(LogLevel::warn, "an appender has lost its last {} rows: {}", waiting_.count, error.what());
  }
}

void RowBuffer::Rows::add(const Rows& later) {
  bytes.insert(bytes.end(), later.bytes.begin(), later.bytes.end());
  lengths.insert(lengths.end(), later.lengths.begin(), later.lengths.end());
  count += later.count;
}

void RowBuffer::check_row(const Shape& shape, FunctionRef<void()> check_values) const {
  handle_->with_error_context("append to", [&] {
    if (is_inherited()) fail<InvalidArgument>("the appender is the parent process's; make another in this one");
    static_cast<void>(store().writes_directly());
    if (shape != row_shape_)
      fail<InvalidArgument>("a row has shape {}, and this has {}", to_string(row_shape_), to_string(shape));
    check_values();
  });
}

void RowBuffer::append(const View& row) {
  handle_->check_plain();
  check_row(row.shape(), [&] {
    if (row.dtype() != dtype_ && options_.cast == Cast::checked) check_cast(row, dtype_);
  });
  const auto add = [&](const View& packed) {
    take_row([&] { waiting_.bytes.insert(waiting_.bytes.end(), packed.data(), packed.data() + row_bytes_); });
  };
  encoding_of(row) == Encoding{dtype_} && row.contiguous() ? add(row) : add(row.copy(dtype_, Cast::saturate));
}

void RowBuffer::append(const RaggedArray& row) {
  if (!handle_->is_ragged) fail<InvalidType>("the tensor has elements of one size; append a View");
  check_row(row_shape_.empty() && row.size() == 1 ? Shape() : row.shape,
            [&] { check_cells(row, dtype_, inner_shape_, options_.cast); });
  Rows added;
  for (std::int64_t i = 0; i < row.size(); ++i) {
    added.lengths.push_back(row.is_missing(i) ? -1 : row.offsets[i + 1] - row.offsets[i]);
    if (added.lengths.back() <= 0) continue;
    const View packed = row.row(i).copy(is_string(dtype_) ? DType::uint8 : dtype_, Cast::saturate);
    added.bytes.insert(added.bytes.end(), packed.data(), packed.data() + packed.nbytes());
  }
  take_row([&] { waiting_.add(added); });
}

void RowBuffer::take_row(FunctionRef<void()> add) {
  std::unique_lock guard(mutex_);
  if (failure_) {
    changed_.notify_all();
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
  while ((waiting_.count >= capacity_ || waiting_.bytes.size() > options_.buffer_bytes) && !is_closed_) {
    guard.unlock();
    flush();
    guard.lock();
  }
  if (is_closed_) fail<InvalidArgument>("the appender is closed");
  add();
  if (waiting_.count++ > 0) return;
  oldest_ = Clock::now();
  changed_.notify_all();
}

void RowBuffer::commit_flushing() {
  // These rows were taken outside any transaction that this thread has opened since.
  const auto commit = [&](FunctionRef<void(Draft&, const Descriptor&)> append) {
    StoreImpl::commit_draft(store().writable_connection(),
                            [&](Draft& draft) { append(draft, *handle_->describe(draft)); });
  };
  const auto view_of_bytes = [&](const Shape& shape) {
    return View(View::Memory{
        .data = flushing_.bytes.data(), .dtype = is_string(dtype_) ? DType::uint8 : dtype_, .shape = shape});
  };
  const Shape shape = with_first(flushing_.count, row_shape_);
  if (!handle_->is_ragged)
    return commit([&](Draft& draft, const Descriptor& tensor) {
      append_rows(draft, tensor, view_of_bytes(shape), Cast::checked);
    });
  std::vector<std::int64_t> offsets{0};
  std::vector<bool> missing;
  for (const std::int64_t length : flushing_.lengths) {
    offsets.push_back(offsets.back() + std::max<std::int64_t>(length, 0));
    missing.push_back(length < 0);
  }
  const RaggedArray cells{shape, view_of_bytes(with_first(offsets.back(), inner_shape_)), std::move(offsets),
                          std::move(missing)};
  commit([&](Draft& draft, const Descriptor& tensor) { append_cells(draft, tensor, cells, Cast::checked); });
}

void RowBuffer::flush() {
  if (is_inherited()) return;
  if (flusher_ == thread_number()) fail<InvalidArgument>("this thread is in the middle of the appender's flush");
  std::unique_lock turn(flush_mutex_, std::defer_lock);
  while (!turn.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(20))) {
    if (const auto& check_interrupt = store().parameters->options.check_interrupt) check_interrupt();
  }
  {
    const std::lock_guard guard(mutex_);
    std::swap(waiting_, flushing_);
  }
  flusher_ = thread_number();
  std::exception_ptr failure;
  try {
    if (flushing_.count > 0) handle_->with_error_context("append to", [&] { commit_flushing(); });
  } catch (...) {
    failure = std::current_exception();
  }
  flusher_ = 0;

  const std::lock_guard guard(mutex_);
  if (failure) {
    flushing_.add(waiting_);
    std::swap(waiting_, flushing_);
    oldest_ = Clock::now();
  }
  flushing_.bytes.clear();
  flushing_.lengths.clear();
  flushing_.count = 0;
  failure_ = nullptr;
  changed_.notify_all();
  if (failure) std::rethrow_exception(failure);
}

void RowBuffer::close() {
  if (is_inherited()) return;
  const auto set = [&](bool& flag, bool value) {
    const std::lock_guard guard(mutex_);
    changed_.notify_all();
    return std::exchange(flag, value);
  };
  const bool was_closed = set(is_closed_, true);
  try {
    flush();
  } catch (...) {
    set(is_closed_, was_closed);
    throw;
  }
  set(is_ending_, true);
}

void RowBuffer::flush_on_time() {
  std::unique_lock guard(mutex_);
  while (!is_ending_) {
    const auto left = *options_.flush_every - (Clock::now() - oldest_);
    if (waiting_.count == 0 || failure_) {
      changed_.wait(guard);
    } else if (left > Clock::duration()) {
      changed_.wait_for(guard, std::min<Clock::duration>(left, std::chrono::hours(1)));
    } else {
      guard.unlock();
      std::exception_ptr failure;
      try {
        flush();
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
      guard.lock();
      if (waiting_.count > 0) failure_ = std::move(failure);
    }
  }
}

}  // namespace tstore
