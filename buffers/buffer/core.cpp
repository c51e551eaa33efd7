#include "buffers/buffer/core.hpp"

#include "mmap/base/fail.hpp"
#include "mmap/base/fork.hpp"

namespace tstore {

Buffer::Window::Window(std::shared_ptr<const Window> within, std::int64_t offset, std::int64_t length)
    : offset(offset),
      original_offset(offset + (within ? within->original_offset : 0)),
      length(length),
      parent(std::move(within)) {}

Buffer::Window::~Window() {
  // A loop that keeps taking a view of its last view makes a chain too long to free by recursion.
  std::shared_ptr<const Window> last = std::move(parent);
  while (last.use_count() == 1) last = std::shared_ptr<const Window>(last->parent);
}

BufferCore::BufferCore(std::shared_ptr<Backing> backing, const View& memory, bool constant)
    : dtype_(memory.dtype()),
      item_bytes_(static_cast<std::int64_t>(item_size(dtype_))),
      kind_(backing->kind()),
      scope_id_(kind_ == BackingKind::workspace ? backing->generation() : 0),
      only_for_epoch_(backing->survives_fork() ? std::nullopt : std::optional(fork_epoch())),
      backing_(std::move(backing)),
      size_(memory.size()),
      capacity_(memory.size()),
      constant_(constant) {
  std::tie(memory_, watchers_) = ViewGuard::unguard(memory);
  start_watching();
}

Buffer BufferCore::make(std::shared_ptr<Backing> backing, const View& memory, bool constant) {
  return {std::make_shared<BufferCore>(std::move(backing), memory, constant), nullptr, false};
}

BufferCore& BufferCore::of(const Buffer& buffer) {
  if (!buffer.core_) fail<InvalidArgument>("cannot use a buffer that was moved from");
  return *buffer.core_;
}

View BufferCore::reading(const Buffer& buffer) {
  BufferCore& core = of(buffer);
  const Lock lock = core.lock_open("read");
  return core.elements_of(buffer, false);
}

BufferCore::Writing::Writing(const Buffer& buffer)
    : core_(of(buffer)), elements_([&] {
        const Lock lock = core_.lock_open("write to");
        core_.check_writable(buffer);
        share_ = std::shared_lock(core_.writers_);
        return core_.elements_of(buffer, true);
      }()) {}

std::shared_ptr<Backing> BufferCore::backing(std::string_view action) {
  const Lock lock = lock_open(action);
  return backing_;
}

void BufferCore::expire() noexcept {
  const Lock lock(mutex_);
  expired_ = true;
  release();
}

BufferCore::Lock BufferCore::lock_open(std::string_view action) {
  Lock lock(mutex_);
  if (closed_) fail<InvalidArgument>("cannot {} a buffer that is closed", action);
  if (expired_) {
    fail<Expired>("cannot {} a buffer of workspace scope {}, which has ended; dup() what must outlive its scope",
                  action, scope_id_);
  }
  if (is_inherited())
    fail<Expired>("cannot {} a buffer in the parent process's workspace files; dup() it before the fork", action);
  return lock;
}

bool BufferCore::is_inherited() const { return only_for_epoch_ && *only_for_epoch_ != fork_epoch(); }

void BufferCore::notice_freeze() {
  if (kind_ != BackingKind::tensor || constant_) return;
  Lock lock(mutex_);
  if (!memory_ || memory_->writable()) return;  // Nobody can freeze a tensor while it has a writable mapping.
  const std::shared_ptr<Backing> backing = backing_;
  lock.unlock();
  if (backing->frozen()) constant_ = true;
}

void BufferCore::start_watching() {
  watch_ = std::make_shared<WriteWatch>(only_for_epoch_);
  watchers_.add(watch_);
  flushed_ = {};
}

void BufferCore::move_to_room_for(const View& kept, std::int64_t size) {
  memory_ = take_with_spare(capacity_, size, [&](std::int64_t room) { return backing_->grow(kept, room); });
  capacity_ = memory_->size();
  // Nobody would see a write to the old elements.
  watch_->set_refusal("reallocate() has since moved; take a new view of it");
  watchers_ = {};
  start_watching();
}

bool BufferCore::is_dirty() {
  wait_for_writers();
  return watch_->changed_since(flushed_, memory_ && !is_inherited() ? memory_->data() : nullptr);
}

void BufferCore::wait_for_writers() { const std::lock_guard drained(writers_); }

void BufferCore::release() noexcept {
  wait_for_writers();
  // The last chance to compare the elements. Borrowed ones may be gone already.
  if (memory_ && memory_->owner() && is_dirty()) flushed_.blind = true;
  watch_->retire();
  memory_.reset();
  backing_.reset();
}

bool BufferCore::accepts_writes(const Buffer& buffer) const {
  return memory_ && memory_->writable() && !constant_ && !buffer.read_only_ && watchers_.refusal() == nullptr;
}

void BufferCore::check_writable(const Buffer& buffer) const {
  if (accepts_writes(buffer)) return;
  if (const char* reason = watchers_.refusal(); reason != nullptr && !constant_) {
    fail<ReadOnly>("cannot write to a buffer that wraps one that {}", reason);
  }
  fail<ReadOnly>("cannot write to a buffer that is {}; dup() gives a copy that can change",
                 constant_ ? "constant" : "read-only");
}

ByteRange BufferCore::range_of(const Buffer& buffer) const {
  const std::int64_t first = buffer.window_ ? buffer.window_->original_offset : 0;
  const std::int64_t length = buffer.window_ ? buffer.window_->length : size_.load();
  return {static_cast<std::uint64_t>(first * item_bytes_), static_cast<std::uint64_t>(length * item_bytes_)};
}

std::span<std::byte> BufferCore::bytes_of(const Buffer& buffer) const {
  const ByteRange range = range_of(buffer);
  return {const_cast<std::byte*>(memory_->data()) + range.offset, range.size};
}

View BufferCore::elements_of(const Buffer& buffer, bool writable) const {
  return View(View::Memory{.data = bytes_of(buffer).data(),
                           .dtype = dtype_,
                           .shape = {buffer.size()},
                           .writable = writable,
                           .owner = memory_->owner()});
}

std::byte* BufferCore::address_of(const Buffer& buffer, std::int64_t index) const {
  const std::int64_t size = buffer.size();
  if (index < 0 || index >= size) fail<InvalidIndex>("index {} is outside a buffer of {} elements", index, size);
  return bytes_of(buffer).data() + index * item_bytes_;
}

const char* BufferCore::reason_to_stay_open() const {
  if (kind_ == BackingKind::workspace) return "it belongs to a workspace scope";
  return constant_ ? "it is constant" : nullptr;
}

}  // namespace tstore
