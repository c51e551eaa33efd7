// What an original Buffer and its views share, and the locking that lets threads close or move it under each other.
#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <shared_mutex>

#include "buffers/buffer/backing.hpp"
#include "buffers/view/write_watch.hpp"

namespace tstore {

/// The part of the original buffer that a view shows.
struct Buffer::Window {
  Window(std::shared_ptr<const Window> within, std::int64_t offset, std::int64_t length);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  std::int64_t offset;
  std::int64_t original_offset;
  std::int64_t length;
  std::shared_ptr<const Window> parent;  ///< Null for a view of the original.
};

/// A reader takes a View, whose owner keeps the memory. A writer must also keep the memory from moving or becoming
/// constant, so it holds a Writing. No thread may call on any buffer while it holds one: take the sources first.
class BufferCore {
 public:
  /// `memory` has one axis.
  [[nodiscard]] static Buffer make(std::shared_ptr<Backing> backing, const View& memory, bool constant = false);
  /// Throws InvalidArgument for a buffer that was moved from.
  [[nodiscard]] static BufferCore& of(const Buffer& buffer);
  [[nodiscard]] static std::weak_ptr<BufferCore> watch(const Buffer& buffer) { return buffer.core_; }
  /// The elements of `buffer`, read-only.
  [[nodiscard]] static View reading(const Buffer& buffer);

  class Writing {
   public:
    /// Throws ReadOnly.
    explicit Writing(const Buffer& buffer);
    [[nodiscard]] const View& elements() const { return elements_; }
    void mark_dirty() const { core_.watchers_.note_write(); }

   private:
    BufferCore& core_;
    std::shared_lock<std::shared_mutex> share_;
    View elements_;
  };

  BufferCore(std::shared_ptr<Backing> backing, const View& memory, bool constant);
  ~BufferCore() { watch_->retire(); }
  BufferCore(const BufferCore&) = delete;
  BufferCore& operator=(const BufferCore&) = delete;

  /// Throws if the memory is released.
  [[nodiscard]] std::shared_ptr<Backing> backing(std::string_view action);
  /// Releases the memory, since its workspace scope has ended.
  void expire() noexcept;

 private:
  friend class Buffer;
  using Lock = std::unique_lock<std::mutex>;

  /// Throws if the memory is released.
  [[nodiscard]] Lock lock_open(std::string_view action);

  /// Whether it is the parent process's, and not for this one to use.
  [[nodiscard]] bool is_inherited() const;
  /// Learns whether its tensor has been frozen through another handle.
  void notice_freeze();
  // These need mutex_.
  void start_watching();
  void move_to_room_for(const View& kept, std::int64_t size);
  [[nodiscard]] bool is_dirty();
  void wait_for_writers();
  void release() noexcept;
  [[nodiscard]] bool accepts_writes(const Buffer& buffer) const;
  void check_writable(const Buffer& buffer) const;
  [[nodiscard]] ByteRange range_of(const Buffer& buffer) const;
  [[nodiscard]] std::span<std::byte> bytes_of(const Buffer& buffer) const;
  [[nodiscard]] View elements_of(const Buffer& buffer, bool writable) const;
  [[nodiscard]] std::byte* address_of(const Buffer& buffer, std::int64_t index) const;
  [[nodiscard]] const char* reason_to_stay_open() const;

  const DType dtype_;
  const std::int64_t item_bytes_;
  const BackingKind kind_;
  const std::uint64_t scope_id_;
  const std::optional<std::uint64_t> only_for_epoch_;

  std::mutex mutex_;
  /// Writers share it. It is taken only under mutex_, so once they have drained, none starts until mutex_ is free.
  std::shared_mutex writers_;
  std::shared_ptr<Backing> backing_;
  std::optional<View> memory_;  ///< Absent once released.
  std::atomic<std::int64_t> size_;
  std::atomic<std::int64_t> capacity_;
  std::atomic<bool> constant_;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> expired_ = false;
  std::shared_ptr<WriteWatch> watch_;
  Watchers watchers_;  ///< With watch_ among them.
  WriteWatch::Mark flushed_;
  std::set<std::string> references_;
};

}  // namespace tstore
