// A Buffer's views, flags and lifetime.
#include <fmt/format.h>

#include "buffers/buffer/core.hpp"
#include "mmap/base/fail.hpp"
#include "mmap/mapping.hpp"

namespace tstore {

Buffer::Buffer(std::shared_ptr<BufferCore> core, std::shared_ptr<const Window> window, bool read_only)
    : core_(std::move(core)), window_(std::move(window)), read_only_(read_only) {}

DType Buffer::dtype() const { return BufferCore::of(*this).dtype_; }
std::int64_t Buffer::size() const { return window_ ? window_->length : BufferCore::of(*this).size_.load(); }
std::int64_t Buffer::capacity() const { return BufferCore::of(*this).capacity_; }
BackingKind Buffer::backing() const { return BufferCore::of(*this).kind_; }
bool Buffer::in_scope() const {
  const BufferCore& core = BufferCore::of(*this);
  return !core.expired_ && !core.is_inherited();
}
bool Buffer::closed() const { return BufferCore::of(*this).closed_; }

bool Buffer::constant() const {
  BufferCore& core = BufferCore::of(*this);
  core.notice_freeze();
  return core.constant_;
}

bool Buffer::closeable() const {
  BufferCore& core = BufferCore::of(*this);
  core.notice_freeze();
  const std::lock_guard lock(core.mutex_);
  return !is_view() && !read_only_ && core.memory_ && core.reason_to_stay_open() == nullptr && core.references_.empty();
}

bool Buffer::writable() const {
  BufferCore& core = BufferCore::of(*this);
  const std::lock_guard lock(core.mutex_);
  return core.accepts_writes(*this);
}

bool Buffer::dirty() const {
  BufferCore& core = BufferCore::of(*this);
  const std::lock_guard lock(core.mutex_);
  return core.is_dirty();
}

Buffer Buffer::view(std::int64_t offset, std::int64_t length) const {
  const auto lock = BufferCore::of(*this).lock_open("view");
  if (offset < 0 || length < 0 || offset > size() - length) {
    fail<InvalidIndex>("cannot view {} elements at offset {} of a buffer of {}", length, offset, size());
  }
  return {core_, std::make_shared<const Window>(window_, offset, length), read_only_};
}

Buffer Buffer::read_only() const {
  const auto lock = BufferCore::of(*this).lock_open("view");
  return {core_, std::make_shared<const Window>(window_, 0, size()), true};
}

std::int64_t Buffer::offset() const { return window_ ? window_->offset : 0; }
std::int64_t Buffer::original_offset() const { return window_ ? window_->original_offset : 0; }
Buffer Buffer::underlying() const { return {core_, window_ ? window_->parent : nullptr, read_only_}; }
Buffer Buffer::original() const { return {core_, nullptr, read_only_}; }

bool Buffer::same_underlying_data(const Buffer& other) const {
  struct Place {
    Bytes footprint;
    const std::byte* start = nullptr;
    std::shared_ptr<const void> owner;  ///< Keeps the addresses from being used for something else.
  };
  const auto place_of = [](BufferCore& core) -> Place {
    const std::lock_guard lock(core.mutex_);
    if (!core.memory_) return {};
    return {core.backing_->footprint(*core.memory_), core.memory_->data(), core.memory_->owner()};
  };
  if (core_ == other.core_) return true;
  const Place a = place_of(BufferCore::of(*this));
  const Place b = place_of(BufferCore::of(other));
  // Empty buffers share no bytes.
  return share_bytes(a.footprint, b.footprint) || (a.start != nullptr && a.start == b.start && a.owner == b.owner);
}

Buffer::operator View() const {
  BufferCore& core = BufferCore::of(*this);
  const auto lock = core.lock_open("view");
  if (!core.accepts_writes(*this)) return core.elements_of(*this, false);
  return ViewGuard::guard(core.elements_of(*this, true), core.range_of(*this).offset, core.watchers_);
}

std::span<const std::byte> Buffer::bytes() const { return typed_bytes(dtype(), false); }

std::span<std::byte> Buffer::typed_bytes(DType dtype, bool writes) const {
  BufferCore& core = BufferCore::of(*this);
  const auto lock = core.lock_open("access");
  if (dtype != core.dtype_) {
    fail<InvalidType>("cannot access a buffer of {} as {}; read() converts", to_string(core.dtype_), to_string(dtype));
  }
  if (writes) {
    core.check_writable(*this);
    core.watchers_.lend(core.range_of(*this), Loan::for_good);
  }
  return core.bytes_of(*this);
}

std::uint64_t Buffer::generation() const {
  BufferCore& core = BufferCore::of(*this);
  return attached() ? core.scope_id_ : core.backing("describe")->generation();
}

void Buffer::flush() const {
  BufferCore& core = BufferCore::of(*this);
  auto lock = core.lock_open("flush");
  core.wait_for_writers();
  if (!core.memory_->writable() && !core.is_dirty()) return;
  const std::shared_ptr<WriteWatch> watch = core.watch_;
  const WriteWatch::Mark mark = watch->mark(core.memory_->data());
  const std::shared_ptr<Backing> backing = core.backing_;
  lock.unlock();  // Others go on reading and writing during the sync.
  backing->flush();
  lock.lock();
  if (watch == core.watch_ && mark.writes >= core.flushed_.writes) core.flushed_ = mark;
}

bool Buffer::persistent() const { return BufferCore::of(*this).backing("describe")->persistent(); }

void Buffer::add_reference(std::string_view holder) const {
  BufferCore& core = BufferCore::of(*this);
  const auto lock = core.lock_open("add a reference to");
  core.references_.emplace(holder);
}

void Buffer::remove_reference(std::string_view holder) const {
  BufferCore& core = BufferCore::of(*this);
  const std::lock_guard lock(core.mutex_);
  core.references_.erase(std::string(holder));
}

std::vector<std::string> Buffer::references() const {
  BufferCore& core = BufferCore::of(*this);
  const std::lock_guard lock(core.mutex_);
  return {core.references_.begin(), core.references_.end()};
}

BufferCore& Buffer::original_core(std::string_view action) const {
  if (is_view()) fail<InvalidArgument>("cannot {} a view of a buffer; ask its original()", action);
  if (read_only_) fail<ReadOnly>("cannot {} a buffer that was reached through read_only()", action);
  BufferCore& core = BufferCore::of(*this);
  core.notice_freeze();
  return core;
}

void Buffer::set_persistent(bool persistent) const {
  constexpr std::string_view action = "change the persistence of";
  original_core(action).backing(action)->set_persistent(persistent);
}

void Buffer::set_constant(bool constant) const {
  constexpr std::string_view action = "change the constant flag of";
  BufferCore& core = original_core(action);
  const auto lock = core.lock_open(action);
  if (constant == core.constant_) return;
  core.wait_for_writers();
  core.backing_->set_constant(constant, *core.memory_);
  core.constant_ = constant;
  core.watch_->set_refusal(constant ? "is constant; dup() gives a copy that can change" : nullptr);
  // Freezing a tensor syncs it, and ends every pointer.
  if (core.kind_ == BackingKind::tensor) core.start_watching();
}

void Buffer::reallocate(std::int64_t size) const {
  BufferCore& core = original_core("reallocate");
  const auto lock = core.lock_open("reallocate");
  const std::uint64_t bytes = buffer_bytes(core.dtype_, size);
  core.check_writable(*this);
  if (size == core.size_) return;
  const bool is_mapped = core.kind_ == BackingKind::file || core.kind_ == BackingKind::tensor;
  if (size < core.size_ && is_mapped) {
    fail<Unsupported>("cannot shrink a buffer from {} to {} elements: others may have its file mapped; take a view",
                      core.size_.load(), size);
  }
  core.wait_for_writers();
  const View kept = core.elements_of(*this, true);
  if (is_mapped) {
    core.memory_ = core.backing_->grow(kept, size);
    core.capacity_ = size;
  } else if (size > core.capacity_) {
    core.move_to_room_for(kept, size);
  } else if (size > core.size_) {
    std::fill(kept.mutable_data() + kept.nbytes(), kept.mutable_data() + bytes, std::byte{0});
  }
  core.size_ = size;
  core.watchers_.note_write();
}

void Buffer::close() const {
  BufferCore& core = original_core("close");
  const auto lock = core.lock_open("close");
  if (const char* reason = core.reason_to_stay_open()) {
    fail<InvalidArgument>("cannot close a buffer: {}; destroy() closes it even so", reason);
  }
  if (!core.references_.empty()) {
    fail<Busy>("cannot close a buffer that is held by '{}'; remove the references first",
               fmt::join(core.references_, "', '"));
  }
  core.closed_ = true;
  core.release();
}

void Buffer::destroy() const {
  BufferCore& core = original_core("destroy");
  const std::lock_guard lock(core.mutex_);
  core.closed_ = true;
  core.release();
}

}  // namespace tstore
