// Keys whose byte order is the order of what they encode.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tstore::index {

/// Appends a byte that counts the significant bytes, then those, high first. No such number is a prefix of another.
void append_number(std::string& key, std::uint64_t number);
/// Removes a number from the front of `key`. Throws Corrupt.
std::uint64_t take_number(std::string_view& key);

[[nodiscard]] std::string number_key(std::uint64_t number);
/// The number that `key` starts with.
[[nodiscard]] inline std::uint64_t leading_number(std::string_view key) { return take_number(key); }

/// The name and a zero byte, which no name contains.
[[nodiscard]] std::string name_key(std::string_view name);
[[nodiscard]] inline std::string_view name_in(std::string_view key) { return key.substr(0, key.size() - 1); }

/// The owner's ID and the size of the attribute's key, then that key, or the start of a long one and a hash of it.
[[nodiscard]] std::string attribute_key(std::uint64_t owner, std::string_view key);

/// The tensor's ID, then the chunk's position in its grid.
[[nodiscard]] std::string chunk_key(std::uint64_t tensor, std::span<const std::int64_t> coordinates);

}  // namespace tstore::index
