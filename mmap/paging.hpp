// Paging advice. None of it can fail.
#pragma once

#include <array>
#include <thread>

#include "mmap/base/wire.hpp"

namespace tstore {

inline constexpr std::size_t page_bytes = 4096;
inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

[[nodiscard]] constexpr std::uint64_t next_page(std::uint64_t offset) {
  return (offset + page_bytes - 1) / page_bytes * page_bytes;
}

/// Whether the mapped page under `address` is in memory. Advice makes warm reads several times slower, so ask first.
[[nodiscard]] bool is_resident(const std::byte* address) noexcept;

/// Loads the page under `address` and no other. Returns whether that needed no disk.
[[nodiscard]] bool loads_without_waiting(const std::byte* address) noexcept;

/// Asks for huge pages: fresh memory then fills, and a cold file is scanned, several times faster.
void prefer_huge_pages(Bytes memory) noexcept;

/// Makes a fault load no more than the page that it needs.
void load_no_neighbours(Bytes memory) noexcept;

/// Lets the kernel take the whole huge pages of private memory that starts on one. Until it is next written, each may
/// turn to zeros.
void offer_huge_pages(MutableBytes memory) noexcept;

/// Keeps the disk's queue full while it lives, with threads of its own that fault in a long range of a mapping. Unlike
/// the kernel's own reading ahead on request, that gives huge pages.
class ParallelLoad {
 public:
  explicit ParallelLoad(Bytes range) noexcept;

 private:
  std::array<std::jthread, 8> threads_;
};

/// Starts reading ranges of a mapping from disk. Neighbouring ranges become one request; the last goes on destruction.
class ReadAhead {
 public:
  ReadAhead() = default;
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead() { request(); }

  void add(Bytes range) noexcept;

 private:
  void request() noexcept;

  const std::byte* begin_ = nullptr;
  const std::byte* end_ = nullptr;
};

}  // namespace tstore
