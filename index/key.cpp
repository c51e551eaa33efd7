#include "index/key.hpp"

#include <bit>

#include "mmap/base/checksum.hpp"
#include "mmap/base/fail.hpp"
#include "mmap/base/wire.hpp"

namespace tstore::index {

void append_number(std::string& key, std::uint64_t number) {
  const int size = (static_cast<int>(std::bit_width(number)) + 7) / 8;
  key.push_back(static_cast<char>(size));
  for (int byte = size - 1; byte >= 0; --byte) key.push_back(static_cast<char>(number >> (8 * byte)));
}

std::uint64_t take_number(std::string_view& key) {
  const std::size_t size = key.empty() ? 0 : static_cast<unsigned char>(key[0]);
  if (size > sizeof(std::uint64_t) || size >= key.size()) fail<Corrupt>("a key in the index is damaged");
  std::uint64_t number = 0;
  for (const char byte : key.substr(1, size)) number = number << 8 | static_cast<unsigned char>(byte);
  key.remove_prefix(1 + size);
  return number;
}

std::string number_key(std::uint64_t number) {
  std::string key;
  append_number(key, number);
  return key;
}

std::string name_key(std::string_view name) { return std::string(name) + '\0'; }

std::string attribute_key(std::uint64_t owner, std::string_view key) {
  constexpr std::size_t most_spelled_out = 200;
  WireWriter spelled;
  spelled.raw(bytes_of(key.substr(0, most_spelled_out)));
  if (key.size() > most_spelled_out) spelled.field(checksum(bytes_of(key), 1)).field(checksum(bytes_of(key), 2));
  return number_key(owner) + number_key(key.size()) + spelled.finish();
}

std::string chunk_key(std::uint64_t tensor, std::span<const std::int64_t> coordinates) {
  std::string key = number_key(tensor);
  for (const std::int64_t coordinate : coordinates) append_number(key, coordinate);
  return key;
}

}  // namespace tstore::index
