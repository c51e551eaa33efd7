// Writing a payload in place.
#pragma once

#include <algorithm>
#include <utility>

#include "mmap/base/wire.hpp"

namespace tstore {

/// Appends to a payload that is known to have room.
class PayloadWriter {
 public:
  explicit PayloadWriter(MutableBytes payload) : rest_(payload) {}

  [[nodiscard]] MutableBytes rest() const { return rest_; }
  /// Returns where the skipped bytes start.
  std::byte* skip(std::size_t size) { return std::exchange(rest_, rest_.subspan(size)).data(); }
  void raw(Bytes bytes) { std::ranges::copy(bytes, skip(bytes.size())); }
  template <WireField T>
  void field(T value) {
    store_at(skip(sizeof value), value);
  }

 private:
  MutableBytes rest_;
};

}  // namespace tstore
