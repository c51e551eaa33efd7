// Telling AddressSanitizer which bytes of our own mappings are off limits. Other builds do nothing.
#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define TSTORE_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TSTORE_ADDRESS_SANITIZER
#endif
#endif

#ifdef TSTORE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace tstore {

#ifdef TSTORE_ADDRESS_SANITIZER
inline constexpr bool can_poison = true;
inline void poison(const std::byte* start, std::size_t size) { __asan_poison_memory_region(start, size); }
inline void unpoison(const std::byte* start, std::size_t size) { __asan_unpoison_memory_region(start, size); }
#else
inline constexpr bool can_poison = false;
inline void poison(const std::byte* /*start*/, std::size_t /*size*/) {}
inline void unpoison(const std::byte* /*start*/, std::size_t /*size*/) {}
#endif

}  // namespace tstore
