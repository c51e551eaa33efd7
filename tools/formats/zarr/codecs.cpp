#include "tools/formats/zarr/codecs.hpp"

#include <blosc.h>
#include <libdeflate.h>
#include <zstd.h>

#include <boost/crc.hpp>

#include "mmap/base/per_thread.hpp"

namespace tstore::formats::zarr {
namespace {

using Kind = Codec::Kind;
using Crc32c = boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true>;

constexpr std::size_t checksum_bytes = sizeof(std::uint32_t);
/// Room for a compressor's headers, such as the file name in gzip's.
constexpr std::uint64_t framing_bytes = 1024;

struct Decompressors {
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> zstd{allocated(ZSTD_createDCtx()), ZSTD_freeDCtx};
  std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> deflate{
      allocated(libdeflate_alloc_decompressor()), libdeflate_free_decompressor};
};

struct Compressor {
  Compressor() {
    ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_compressionLevel, zstd_level);
    ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
  }
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd{allocated(ZSTD_createCCtx()), ZSTD_freeCCtx};
};

std::size_t unblosc(Bytes from, MutableBytes to) {
  // Some writers pad the frame, so its own header says where it ends.
  constexpr std::size_t frame_size_offset = 12;
  if (from.size() >= BLOSC_MIN_HEADER_LENGTH) {
    from = from.first(std::min<std::size_t>(from.size(), load<std::uint32_t>(&from[frame_size_offset])));
  }
  std::size_t size = 0;
  if (blosc_cbuffer_validate(from.data(), from.size(), &size) != 0) {
    fail<DamagedFile>("its blosc data is damaged or cut short");
  }
  if (size > to.size()) fail<DamagedFile>("its blosc data holds {} bytes, more than the {} expected", size, to.size());
  if (std::cmp_not_equal(blosc_decompress_ctx(from.data(), to.data(), size, 1), size)) {
    fail<DamagedFile>("its blosc data is damaged");
  }
  return size;
}

std::size_t unzstd(Bytes from, MutableBytes to) {
  const auto contexts = per_thread<Decompressors>();
  const std::size_t size = ZSTD_decompressDCtx(contexts->zstd.get(), to.data(), to.size(), from.data(), from.size());
  if (ZSTD_isError(size) != 0) fail<DamagedFile>("its zstd data is damaged or cut short ({})", ZSTD_getErrorName(size));
  return size;
}

/// Reads one stream after another, as gzip allows.
std::size_t inflate(Kind kind, Bytes from, MutableBytes to) {
  const auto contexts = per_thread<Decompressors>();
  const auto decompress = kind == Kind::gzip ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex;
  const std::string_view name = kind == Kind::gzip ? "gzip" : "zlib";
  std::size_t size = 0;
  while (!from.empty()) {
    std::size_t taken = 0;
    std::size_t given = 0;
    const auto result = decompress(contexts->deflate.get(), from.data(), from.size(), to.data() + size,
                                   to.size() - size, &taken, &given);
    if (result != LIBDEFLATE_SUCCESS) fail<DamagedFile>("its {} data is damaged, cut short or too long", name);
    from = from.subspan(taken);
    size += given;
  }
  return size;
}

std::uint32_t checksum_of(Kind kind, Bytes data) {
  if (kind == Kind::crc32) return libdeflate_crc32(0, data.data(), data.size());
  if (kind == Kind::adler32) return libdeflate_adler32(1, data.data(), data.size());
  Crc32c crc;
  crc.process_bytes(data.data(), data.size());
  return crc.checksum();
}

Bytes without_checksum(const Codec& codec, Bytes from) {
  if (from.size() < checksum_bytes) fail<DamagedFile>("it is cut short: there is no room for its checksum");
  const Bytes data = from.subspan(codec.leads ? checksum_bytes : 0, from.size() - checksum_bytes);
  if (load<std::uint32_t>(&from[codec.leads ? 0 : data.size()]) != checksum_of(codec.kind, data)) {
    fail<DamagedFile>("it is damaged or cut short: its checksum does not match");
  }
  return data;
}

void join_planes(std::size_t width, Bytes from, MutableBytes to) {
  const auto planes = static_cast<std::int64_t>(width);
  const auto count = static_cast<std::int64_t>(from.size() / width);
  View(View::Memory{.data = to.data(), .shape = {count, planes}, .writable = true})
      .assign(View(View::Memory{.data = from.data(), .shape = {planes, count}}).transpose());
}

template <class Word>
void add_up(Bytes from, MutableBytes to) {
  Word sum = 0;
  for (std::size_t at = 0; at < from.size(); at += sizeof(Word)) {
    sum += load<Word>(&from[at]);
    store_at(&to[at], sum);
  }
}

std::size_t unfilter(const Codec& codec, Bytes from, MutableBytes to) {
  if (from.size() % codec.width != 0) {
    fail<DamagedFile>("its {} bytes are not a whole number of {}-byte elements", from.size(), codec.width);
  }
  if (codec.kind == Kind::shuffle) {
    join_planes(codec.width, from, to);
    return from.size();
  }
  switch (codec.width) {
    case 1: add_up<std::uint8_t>(from, to); break;
    case 2: add_up<std::uint16_t>(from, to); break;
    case 4: add_up<std::uint32_t>(from, to); break;
    default: add_up<std::uint64_t>(from, to);
  }
  return from.size();
}

Blob undo(const Codec& codec, const Blob& encoded, std::uint64_t capacity) {
  const Bytes from = encoded.bytes;
  if (codec.is_checksum()) return {without_checksum(codec, from), encoded.owner, encoded.is_mapped};
  return Blob::make(codec.compresses() ? capacity : from.size(), [&](MutableBytes to) {
    switch (codec.kind) {
      case Kind::blosc: return unblosc(from, to);
      case Kind::zstd: return unzstd(from, to);
      case Kind::gzip:
      case Kind::zlib: return inflate(codec.kind, from, to);
      default: return unfilter(codec, from, to);
    }
  });
}

}  // namespace

bool blosc_has(const std::string& compressor) { return blosc_compname_to_compcode(compressor.c_str()) >= 0; }

std::uint64_t encoded_bound(std::span<const Codec> codecs, std::uint64_t size) {
  // Deflate's fixed codes, the worst of these, spend 9 bits on a byte.
  const std::uint64_t growth = size / 8 + framing_bytes;
  for (const Codec& codec : codecs) {
    if (codec.compresses()) size += growth;
    if (codec.is_checksum()) size += checksum_bytes;
  }
  return size;
}

Blob decode(std::span<const Codec> codecs, Blob encoded, std::uint64_t capacity) {
  for (std::size_t i = codecs.size(); i-- > 0;) {
    encoded = undo(codecs[i], encoded, encoded_bound(codecs.first(i), capacity));
  }
  return encoded;
}

Blob encode_zstd(Bytes content) {
  return Blob::make(ZSTD_compressBound(content.size()), [&](MutableBytes to) {
    const auto context = per_thread<Compressor>();
    const std::size_t size = ZSTD_compress2(context->zstd.get(), to.data(), to.size(), content.data(), content.size());
    if (ZSTD_isError(size) != 0) fail<Error>("zstd cannot compress: {}", ZSTD_getErrorName(size));
    return size;
  });
}

}  // namespace tstore::formats::zarr
