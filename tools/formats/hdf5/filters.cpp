#include "tools/formats/hdf5/filters.hpp"

#include <blosc.h>
#include <libdeflate.h>
#include <zstd.h>
extern "C" {
#include <lzf.h>
}

#include "tools/formats/archive/fletcher.hpp"
#include "tools/formats/base/format.hpp"

namespace tstore::formats::hdf5 {
namespace {

[[noreturn]] void fail_stream(std::string_view codec) {
  fail<DamagedFile>("its {} data is damaged, or holds more than a chunk", codec);
}

// Each of these returns the number of bytes that it wrote.

std::size_t undo_gzip(Bytes in, MutableBytes out) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  std::size_t size = 0;
  const auto result = libdeflate_zlib_decompress(state.get(), in.data(), in.size(), out.data(), out.size(), &size);
  if (result != LIBDEFLATE_SUCCESS) fail_stream("gzip");
  return size;
}

std::size_t undo_lzf(Bytes in, MutableBytes out) {
  const std::size_t size = in.empty() ? 0 : lzf_decompress(in.data(), in.size(), out.data(), out.size());
  if (size == 0) fail_stream("lzf");
  return size;
}

std::size_t undo_blosc(Bytes in, MutableBytes out) {
  std::size_t claimed = 0;
  if (blosc_cbuffer_validate(in.data(), in.size(), &claimed) != 0 || claimed > out.size()) fail_stream("blosc");
  const int size = blosc_decompress_ctx(in.data(), out.data(), out.size(), 1);
  if (size <= 0) fail_stream("blosc");
  return size;
}

std::size_t undo_zstd(Bytes in, MutableBytes out) {
  const std::size_t size = ZSTD_decompress(out.data(), out.size(), in.data(), in.size());
  if (ZSTD_isError(size) != 0) fail_stream("zstd");
  return size;
}

template <class Width>
void interleave(const std::byte* __restrict planes, std::size_t count, Width width, std::byte* __restrict out) {
  for (std::size_t element = 0; element < count; ++element) {
    for (std::size_t byte = 0; byte < width; ++byte) out[element * width + byte] = planes[byte * count + element];
  }
}

/// Bytes after the last whole element, such as a checksum, were left in place.
std::size_t undo_shuffle(Bytes in, std::size_t width, MutableBytes out) {
  if (width == 0) throw DamagedFile("its shuffle filter gives no size of an element");
  const std::size_t count = in.size() / width;
  // A constant width lets the compiler use vectors.
  switch (width) {
    case 2: interleave(in.data(), count, std::integral_constant<std::size_t, 2>(), out.data()); break;
    case 4: interleave(in.data(), count, std::integral_constant<std::size_t, 4>(), out.data()); break;
    case 8: interleave(in.data(), count, std::integral_constant<std::size_t, 8>(), out.data()); break;
    default: interleave(in.data(), count, width, out.data());
  }
  std::ranges::copy(in.subspan(count * width), out.data() + count * width);
  return in.size();
}

}  // namespace

bool can_undo(FilterId id) {
  using enum FilterId;
  return id == gzip || id == shuffle || id == fletcher32 || id == lzf || id == blosc || id == zstd;
}

// A checksum, or a codec that cannot compress the data, makes a chunk somewhat larger on its way.
ChunkDecoder::ChunkDecoder(std::vector<Filter> filters, std::size_t chunk_bytes)
    : filters_(std::move(filters)),
      chunk_bytes_(chunk_bytes),
      capacity_(chunk_bytes + chunk_bytes / 4 + 1024),
      current_(std::make_unique_for_overwrite<std::byte[]>(capacity_)),
      spare_(std::make_unique_for_overwrite<std::byte[]>(capacity_)) {}

Bytes ChunkDecoder::decode(std::uint64_t stored_bytes, FunctionRef<std::uint32_t(MutableBytes)> load) {
  if (stored_bytes > capacity_) fail<DamagedFile>("it takes {} bytes to store {}", stored_bytes, chunk_bytes_);
  std::size_t size = stored_bytes;
  const std::uint32_t skipped = load({current_.get(), size});
  for (std::size_t i = filters_.size(); i-- > 0;) {
    if ((skipped >> i & 1) != 0) continue;
    const Bytes in(current_.get(), size);
    const MutableBytes out(spare_.get(), capacity_);
    switch (filters_[i].id) {
      case FilterId::fletcher32: size = check_fletcher32(in); continue;
      case FilterId::shuffle: size = undo_shuffle(in, filters_[i].first_parameter, out); break;
      case FilterId::gzip: size = undo_gzip(in, out); break;
      case FilterId::lzf: size = undo_lzf(in, out); break;
      case FilterId::blosc: size = undo_blosc(in, out); break;
      case FilterId::zstd: size = undo_zstd(in, out); break;
    }
    std::swap(current_, spare_);
  }
  if (size != chunk_bytes_) fail<DamagedFile>("it holds {} bytes, not {}", size, chunk_bytes_);
  return {current_.get(), size};
}

}  // namespace tstore::formats::hdf5
