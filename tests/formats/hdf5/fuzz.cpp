// Undoes the filters of a chunk. The input is a count of filters, a byte for each, the size of an element, a mask of
// skipped filters, the chunk's size in two bytes, and the stored bytes.
#include <algorithm>
#include <array>
#include <cstdlib>

#include <tstore/error.hpp>

#include "tools/formats/hdf5/filters.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tstore;
  using namespace tstore::formats::hdf5;
  using enum FilterId;
  constexpr std::array ids{gzip, shuffle, fletcher32, lzf, blosc, zstd};

  const std::size_t count = size == 0 ? 0 : data[0] % 5;
  const std::size_t header_bytes = count + 5;
  if (size < header_bytes) return 0;
  std::vector<Filter> filters;
  for (std::size_t i = 1; i <= count; ++i) filters.push_back({ids[data[i] % ids.size()], data[count + 1]});
  const std::size_t chunk_bytes = data[count + 3] + 256 * data[count + 4];
  const Bytes stored = std::as_bytes(std::span(data, size)).subspan(header_bytes);
  try {
    ChunkDecoder decoder(filters, chunk_bytes);
    const Bytes chunk = decoder.decode(stored.size(), [&](MutableBytes into) {
      std::ranges::copy(stored, into.begin());
      return std::uint32_t{data[count + 2]};
    });
    if (chunk.size() != chunk_bytes) std::abort();
  } catch (const Corrupt&) {
    return 0;
  }
  return 0;
}
