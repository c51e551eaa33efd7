// The files of ND4J and DL4J, built by hand from their specifications.
#pragma once

#include <tstore/training_stats.hpp>

#include "tests/formats/files.hpp"

namespace tstore::testing {

/// Reverses each group of `width` bytes.
std::string swapped(std::string bytes, std::size_t width);
template <class T>
std::string big_endian(const std::vector<T>& values) {
  return swapped(raw(values), sizeof(T));
}

inline constexpr std::string_view mixed = "MIXED_DATA_TYPES";

std::string nd4j_buffer(std::string_view type, std::int64_t count, std::string_view data,
                        std::string_view mode = mixed);
/// Rank, extents, strides, flags or offset, 1 and the order.
std::string nd4j_shape(const Integers& entries, std::string_view mode = mixed);
/// `fields` are the original size, the count and perhaps the number of the original type.
std::string nd4j_compressed(std::string_view codec, std::string_view payload, const Integers& fields,
                            std::string_view mode = mixed);

std::string gzipped(std::string_view bytes);
std::string gunzipped(const Path& file);
/// Entries are stored, or deflated.
std::string zipped(const std::vector<std::pair<std::string, std::string>>& entries, bool deflate = true);

std::string message_of(const dl4j::Update& update);

/// A MapDB file under construction.
struct MapDb {
  std::string bytes;

  MapDb();
  void set_word(std::uint64_t offset, std::uint64_t word);
  /// Writes data that no index entry points to, and returns a pointer to it.
  std::uint64_t place(std::string_view data);
  /// In linked pieces if need be.
  void add(std::uint64_t id, std::string_view record);
  /// Adds the parity bit. Ids past the first index page get a second.
  void set_entry(std::uint64_t id, std::uint64_t entry);

 private:
  void add_page();

  std::uint64_t free_ = 0;
  std::uint64_t last_id_ = 0;
  std::uint64_t second_index_page_ = 0;
};

/// Checks that each start of `bytes` that is shorter than it, and than `whole`, is refused as cut short.
void check_truncations(const FilesFixture& fixture, const Path& name, std::string_view bytes, std::size_t whole = -1);

}  // namespace tstore::testing
