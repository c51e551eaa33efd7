#include "store/api/appender.hpp"

#include "buffers/view/copy.hpp"
#include "mmap/base/log.hpp"
#include "mmap/base/parallel.hpp"
#include "store/operations/elements.hpp"

namespace tstore {

Appender::~Appender() = default;

RowBuffer& Appender::buffer() const {
  if (!buffer_) fail<InvalidArgument>("the appender was moved from");
  return *buffer_;
}

void Appender::append(const View& row) const { buffer().append(row); }
void Appender::flush() const { buffer().flush(); }
void Appender::close() const { buffer().close(); }

std::shared_ptr<RowBuffer> RowBuffer::open(std::shared_ptr<const TensorHandle> handle, const AppenderOptions& options) {
  std::optional<Descriptor> described;
  handle->with_reader("append to", [&](GenerationReader&, const Descriptor& tensor) {
    if (!handle->impl->writes_directly())
      fail<InvalidArgument>("a transaction commits its rows together by itself, so it needs no appender; use append");
    if (tensor.shape.empty()) fail<InvalidArgument>("it has no axis to append along");
    if (options.flush_every && options.flush_every->count() < 0) fail<InvalidArgument>("flush_every is negative");
    check_changeable(tensor);
    described = tensor;
  });
  auto& store = static_cast<StoreImpl&>(*handle->impl);
  std::shared_ptr<RowBuffer> buffer(new RowBuffer(std::move(handle), *described, options), [](const RowBuffer* ending) {
    if (!ending->is_inherited()) delete ending;
  });
  store.close_first(buffer);
  return buffer;
}

RowBuffer::RowBuffer(std::shared_ptr<const TensorHandle> handle, const Descriptor& tensor,
                     const AppenderOptions& options)
    : handle_(std::move(handle)),
      options_(options),
      dtype_(tensor.dtype),
      row_shape_(std::span(tensor.shape).subspan(1)),
      row_bytes_(byte_count(row_shape_, item_size(dtype_))),
      capacity_(static_cast<std::int64_t>(
          std::clamp<std::size_t>(options.buffer_bytes / std::max<std::size_t>(row_bytes_, 1), 1, INT64_MAX))) {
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

void RowBuffer::check_row(const View& row) const {
  handle_->with_error_context("append to", [&] {
    if (is_inherited()) fail<InvalidArgument>("the appender is the parent process's; make another in this one");
    static_cast<void>(store().writes_directly());
    if (row.shape() != row_shape_)
      fail<InvalidArgument>("a row has shape {}, and this has {}", to_string(row_shape_), to_string(row.shape()));
    if (row.dtype() != dtype_ && options_.cast == Cast::checked) check_cast(row, dtype_);
  });
}

void RowBuffer::append(const View& row) {
  check_row(row);
  std::unique_lock guard(mutex_);
  if (failure_) {
    changed_.notify_all();
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
  while (waiting_.count >= capacity_ && !is_closed_) {
    guard.unlock();
    flush();
    guard.lock();
  }
  if (is_closed_) fail<InvalidArgument>("the appender is closed");
  std::vector<std::byte>& bytes = waiting_.bytes;
  if (row.dtype() == dtype_ && row.byte_order() == std::endian::native && row.contiguous()) {
    bytes.insert(bytes.end(), row.data(), row.data() + row_bytes_);
  } else {
    const View converted = row.copy(dtype_, Cast::saturate);
    bytes.insert(bytes.end(), converted.data(), converted.data() + row_bytes_);
  }
  if (waiting_.count++ > 0) return;
  oldest_ = Clock::now();
  changed_.notify_all();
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
  Shape shape{flushing_.count};
  for (const std::int64_t extent : row_shape_) shape.push_back(extent);
  flusher_ = thread_number();
  std::exception_ptr failure;
  try {
    const View rows(View::Memory{.data = flushing_.bytes.data(), .dtype = dtype_, .shape = shape});
    const auto change = [&](Draft& draft) { append_rows(draft, *handle_->describe(draft), rows, Cast::checked); };
    // These rows were taken outside any transaction that this thread has opened since.
    if (flushing_.count > 0)
      handle_->with_error_context("append to", [&] { StoreImpl::commit_draft(store().writable_connection(), change); });
  } catch (...) {
    failure = std::current_exception();
  }
  flusher_ = 0;

  const std::lock_guard guard(mutex_);
  if (failure) {
    flushing_.bytes.insert(flushing_.bytes.end(), waiting_.bytes.begin(), waiting_.bytes.end());
    flushing_.count += waiting_.count;
    std::swap(waiting_, flushing_);
    oldest_ = Clock::now();
  }
  flushing_.bytes.clear();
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
