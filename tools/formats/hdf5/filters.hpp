// Undoing the filters of a chunk.
//
// We do this ourselves, on the stored bytes. The library's table of filters belongs to the whole process, so adding to
// it would change how an embedding program reads and writes; and the library neither bounds what a chunk inflates to
// nor checks that it fills the chunk.
#pragma once

#include <memory>
#include <vector>

#include "mmap/base/function_ref.hpp"
#include "mmap/base/wire.hpp"

namespace tstore::formats::hdf5 {

/// The numbers are those of the HDF Group's registry.
enum class FilterId { gzip = 1, shuffle = 2, fletcher32 = 3, lzf = 32000, blosc = 32001, zstd = 32015 };

struct Filter {
  FilterId id;
  /// For shuffle, the size of an element.
  unsigned first_parameter = 0;
};

[[nodiscard]] bool can_undo(FilterId id);

inline constexpr std::size_t max_filtered_chunk_bytes = 1 << 30;

/// Holds at most two buffers of about a chunk's size.
class ChunkDecoder {
 public:
  /// `filters` are at most 32, in the order in which they were applied.
  ChunkDecoder(std::vector<Filter> filters, std::size_t chunk_bytes);

  /// `load` fills in the stored bytes, and returns a mask with bit i set if filter i was not applied to them. The
  /// result has the chunk's size, and is valid until the next call. Throws DamagedFile.
  [[nodiscard]] Bytes decode(std::uint64_t stored_bytes, FunctionRef<std::uint32_t(MutableBytes)> load);

 private:
  std::vector<Filter> filters_;
  std::size_t chunk_bytes_;
  std::size_t capacity_;
  std::unique_ptr<std::byte[]> current_;
  std::unique_ptr<std::byte[]> spare_;
};

}  // namespace tstore::formats::hdf5
