// The tables of the index.
#pragma once

#include <array>
#include <cstdint>

namespace tstore::index {

/// The numbers are part of the stored format, and docs/format.md gives the keys.
enum class Table : std::uint8_t {
  names = 0,
  tensors = 1,
  attrs = 2,
  chunks = 3,
  header,
  segments,
  retired,
  held,
  kept,
  released,
  dropped,
  transient,
  tags,
  tagged,
  log,
  attributes,
  copies,
  tails,
};
inline constexpr std::size_t table_count = static_cast<std::size_t>(Table::tails) + 1;
/// An index of format 1 lacks the others, which read as empty until its first write makes them.
inline constexpr std::size_t tables_in_format_1 = static_cast<std::size_t>(Table::log) + 1;

inline constexpr std::array<const char*, table_count> table_names{
    "names",    "tensors", "attrs",   "chunks", "header", "segments", "retired",    "held",   "kept",
    "released", "dropped", "scratch", "tags",   "tagged", "log",      "attributes", "copies", "tails"};

[[nodiscard]] constexpr bool is_versioned(Table table) { return table <= Table::chunks || table >= Table::attributes; }

}  // namespace tstore::index
