// Where a Buffer's memory comes from. Modules above this one supply their own kinds.
#pragma once

#include <tstore/buffer.hpp>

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
  /// One axis of at least `size` elements that starts with those of `kept`, which stays valid.
  [[nodiscard]] virtual View grow(const View& kept, std::int64_t size) = 0;
  [[nodiscard]] virtual std::uint64_t generation() const { return 0; }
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

/// Fills `fresh` with the elements of `kept` and then zeros, and returns it.
[[nodiscard]] View move_into(View fresh, const View& kept);

}  // namespace tstore
