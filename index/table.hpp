// The tables of the index.
#pragma once

#include <array>
#include <cstdint>

namespace tstore::index {

/// The first four are versioned. The numbers are part of the stored format, and docs/format.md gives the keys.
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
};
inline constexpr std::size_t table_count = static_cast<std::size_t>(Table::log) + 1;

inline constexpr std::array<const char*, table_count> table_names{"names",    "tensors", "attrs", "chunks", "header",
                                                                  "segments", "retired", "held",  "kept",   "released",
                                                                  "dropped",  "scratch", "tags",  "tagged", "log"};

}  // namespace tstore::index
