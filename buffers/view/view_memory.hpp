// The memory of new views.
#pragma once

#include <cstddef>
#include <memory>

namespace tstore {

/// Uninitialized, and aligned to a cache line or more. Throws std::bad_alloc.
[[nodiscard]] std::shared_ptr<std::byte> allocate_view_memory(std::size_t size);
/// The same with zeros. A large block costs no memory until it is written.
[[nodiscard]] std::shared_ptr<std::byte> zeroed_view_memory(std::size_t size);

}  // namespace tstore
