// Working and cache memory for chunks, from one best-fit allocator per process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace tstore {

/// Frees on any thread. In a forked child it leaves an inherited block alone.
struct ScratchDeleter {
  void operator()(const std::byte* data) const noexcept;

  /// The allocator's record, untyped to keep this header light.
  const void* block = nullptr;
  std::uint64_t epoch = 0;
};

/// Converts to a std::shared_ptr. Do not release() it, or reset() it to another pointer.
using Scratch = std::unique_ptr<std::byte[], ScratchDeleter>;

/// Uninitialized, aligned to 256 bytes, and null for a size of 0. Throws std::bad_alloc.
[[nodiscard]] Scratch make_scratch(std::size_t size);

}  // namespace tstore
