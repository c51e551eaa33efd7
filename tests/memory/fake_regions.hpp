// Regions at addresses of a test's choosing, with no memory behind them.
#pragma once

#include <cstdint>
#include <vector>

#include <tstore/error.hpp>

#include "buffers/memory/allocator.hpp"

namespace tstore::testing {

using Block = BestFitAllocator::Block;
using Sizes = std::vector<std::size_t>;

inline constexpr std::size_t mib = std::size_t{1} << 20;

inline std::uintptr_t address_of(const Block* block) { return reinterpret_cast<std::uintptr_t>(block->data); }

/// It must outlive the allocators that use its source.
struct FakeRegions {
  struct Region final : MemoryRegion {
    Region(FakeRegions& owner, std::uintptr_t address, std::size_t size) : owner(owner), address(address), size(size) {
      owner.live_bytes += size;
    }
    ~Region() override { owner.live_bytes -= size; }
    [[nodiscard]] std::byte* data() const override {
      return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
    }
    void discard(std::span<std::byte> part) noexcept override { owner.discarded_bytes += part.size(); }

    FakeRegions& owner;
    std::uintptr_t address;
    std::size_t size;
  };

  [[nodiscard]] RegionSource source() {
    return [this](std::size_t size) {
      if (size > capacity - live_bytes) throw NoSpace("the fake source is full");
      // By default each region ends where the last began, as a kernel places them.
      lowest = addresses.empty() ? lowest - size : addresses.at(given.size());
      given.push_back(size);
      return std::make_unique<Region>(*this, lowest, size);
    };
  }

  std::vector<std::uintptr_t> addresses;
  std::size_t capacity = std::size_t{1} << 40;
  std::uintptr_t lowest = std::uintptr_t{1} << 46;
  Sizes given;
  std::size_t live_bytes = 0;
  std::size_t discarded_bytes = 0;
};

}  // namespace tstore::testing
