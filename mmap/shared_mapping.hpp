// One address for a file in this process, since NumPy, Fortran and memmove find overlap by address.
#pragma once

#include "mmap/mapping.hpp"

namespace tstore {

/// The first `size` bytes of a file, at the address that every other SharedMapping of it has. The memory accepts stores
/// only while one of them is for writing. Forked children inherit it.
class SharedMapping {
 public:
  /// One that `never_writes` shares its address only with its like, so that its memory never accepts a store.
  enum class Use { never_writes, reads, writes };

  /// The first of a file reserves `room` bytes more. One that needs more than that starts again at a new address.
  /// The memory outlives this object, so `file` must never be locked.
  SharedMapping(const File& file, std::uint64_t size, std::uint64_t room, Use use);
  ~SharedMapping();
  SharedMapping(const SharedMapping&) = delete;
  SharedMapping& operator=(const SharedMapping&) = delete;

  [[nodiscard]] std::byte* data() const;

  struct Place;

 private:
  const std::shared_ptr<Place> place_;
  const bool writes_;
};

}  // namespace tstore
