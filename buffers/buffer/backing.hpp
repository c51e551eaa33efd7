// Where a Buffer's memory comes from. Modules above this one supply their own kinds.
#pragma once

#include <tstore/buffer.hpp>

#include "mmap/base/function_ref.hpp"
#include "mmap/base/wire.hpp"

namespace tstore {

/// The defaults are those of memory with no file. grow() and set_constant() are called while nothing writes to the
/// buffer; the rest on any thread at any time.
class Backing {
 public:
  Backing() = default;
  Backing(const Backing&) = delete;
  Backing& operator=(const Backing&) = delete;
  virtual ~Backing() = default;

  [[nodiscard]] virtual BackingKind kind() const = 0;
  /// One axis of at least `size` elements that starts with those of `kept`, which stays valid. For a file or tensor
  /// they are the same elements, and otherwise a copy.
  [[nodiscard]] virtual View grow(const View& kept, std::int64_t size) = 0;
  /// Bytes that two buffers share if they have the same data. An empty file or tensor has one too, not to be read.
  [[nodiscard]] virtual Bytes footprint(const View& memory) const;
  [[nodiscard]] virtual std::uint64_t generation() const { return 0; }
  /// Whether someone else has made the elements constant. False if there is no telling.
  [[nodiscard]] virtual bool frozen() const { return false; }
  /// False for memory that a forked child shares, and that the parent may put to another use.
  [[nodiscard]] virtual bool survives_fork() const { return true; }
  virtual void flush() {}
  [[nodiscard]] virtual bool persistent() const { return false; }
  virtual void set_persistent(bool persistent);
  /// Called when the flag changes. It may replace `memory` by another mapping of the same elements, even if it throws.
  virtual void set_constant(bool /*constant*/, View& /*memory*/) {}
};

/// Throws InvalidArgument for a size that is negative or that no memory can have.
[[nodiscard]] std::uint64_t buffer_bytes(DType dtype, std::int64_t size);

/// Copies `kept` to the start of `fresh`, and returns that.
[[nodiscard]] View move_into(View fresh, const View& kept);

/// Has `take` make room for at least `size` elements. It asks for half as many again as `capacity`, so that growing by
/// small steps takes linear time, and for less while `take` runs out of memory.
[[nodiscard]] View take_with_spare(std::int64_t capacity, std::int64_t size, FunctionRef<View(std::int64_t)> take);

}  // namespace tstore
