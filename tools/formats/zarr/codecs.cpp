#include "tools/formats/zarr/codecs.hpp"

#include <blosc.h>
#include <bzlib.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <boost/crc.hpp>

#include "mmap/base/per_thread.hpp"
#include "tools/formats/archive/fletcher.hpp"
#include "tools/formats/zarr/filters.hpp"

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

[[noreturn]] void fail_too_long(std::string_view codec) { fail<TooLong>("its {} data is damaged or too long", codec); }
[[noreturn]] void fail_damaged(std::string_view codec) {
  fail<DamagedFile>("its {} data is damaged or cut short", codec);
}

/// One block, after its decoded size.
std::size_t unlz4(Bytes from, MutableBytes to) {
  if (from.size() < sizeof(std::int32_t) || from.size() > INT32_MAX) fail_damaged("lz4");
  const auto size = load<std::int32_t>(from.data());
  if (std::cmp_greater(size, to.size())) fail_too_long("lz4");
  const std::string_view block = text_of(from.subspan(sizeof size));
  if (size < 0 || LZ4_decompress_safe(block.data(), reinterpret_cast<char*>(to.data()), static_cast<int>(block.size()),
                                      size) != size)
    fail_damaged("lz4");
  return size;
}

std::size_t unbz2(Bytes from, MutableBytes to) {
  auto size = static_cast<unsigned>(to.size());
  const int result =
      BZ2_bzBuffToBuffDecompress(reinterpret_cast<char*>(to.data()), &size, const_cast<char*>(text_of(from).data()),
                                 static_cast<unsigned>(from.size()), 0, 0);
  if (result == BZ_OUTBUFF_FULL) fail_too_long("bz2");
  if (result != BZ_OK) fail_damaged("bz2");
  return size;
}

std::size_t unlzma(Bytes from, MutableBytes to) {
  constexpr std::uint64_t max_dictionary_bytes = 128 << 20;
  lzma_stream stream{};
  if (lzma_auto_decoder(&stream, max_dictionary_bytes, LZMA_CONCATENATED) != LZMA_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<const std::uint8_t*>(from.data());
  stream.avail_in = from.size();
  stream.next_out = reinterpret_cast<std::uint8_t*>(to.data());
  stream.avail_out = to.size();
  const lzma_ret result = lzma_code(&stream, LZMA_FINISH);
  const std::size_t room = stream.avail_out;
  lzma_end(&stream);
  if (result == LZMA_MEMLIMIT_ERROR) fail<Unsupported>("its lzma data needs more than the limit of 128 MiB to decode");
  if (result == LZMA_OK && room == 0) fail_too_long("lzma");
  if (result != LZMA_STREAM_END) fail_damaged("lzma");
  return to.size() - room;
}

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
  if (size > to.size()) fail<TooLong>("its blosc data holds {} bytes, more than the {} expected", size, to.size());
  if (std::cmp_not_equal(blosc_decompress_ctx(from.data(), to.data(), size, 1), size)) {
    fail<DamagedFile>("its blosc data is damaged");
  }
  return size;
}

std::size_t unzstd(Bytes from, MutableBytes to) {
  const auto contexts = per_thread<Decompressors>();
  const std::size_t size = ZSTD_decompressDCtx(contexts->zstd.get(), to.data(), to.size(), from.data(), from.size());
  if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) fail_too_long("zstd");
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
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE) fail_too_long(name);
    if (result != LIBDEFLATE_SUCCESS) fail_damaged(name);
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
  if (codec.kind == Kind::fletcher32) return from.first(check_fletcher32(from));
  if (from.size() < checksum_bytes) fail<DamagedFile>("it is cut short: there is no room for its checksum");
  const Bytes data = from.subspan(codec.leads ? checksum_bytes : 0, from.size() - checksum_bytes);
  if (load<std::uint32_t>(&from[codec.leads ? 0 : data.size()]) != checksum_of(codec.kind, data)) {
    fail<DamagedFile>("it is damaged or cut short: its checksum does not match");
  }
  return data;
}

Blob undo(const Codec& codec, const Blob& encoded, std::uint64_t capacity) {
  const Bytes from = encoded.bytes;
  if (codec.is_checksum()) return {without_checksum(codec, from), encoded.owner, encoded.is_mapped};
  if (!codec.compresses()) return unfilter(codec, from, capacity);
  return Blob::make(capacity, [&](MutableBytes to) {
    switch (codec.kind) {
      case Kind::blosc: return unblosc(from, to);
      case Kind::zstd: return unzstd(from, to);
      case Kind::lz4: return unlz4(from, to);
      case Kind::bz2: return unbz2(from, to);
      case Kind::lzma: return unlzma(from, to);
      default: return inflate(codec.kind, from, to);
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
    if (codec.kind == Kind::packbits) size = (size + 7) / 8 + 1;
    size = std::min(size / item_size(codec.plain.dtype) * item_size(codec.encoded.dtype), 8 * max_chunk_bytes);
  }
  return size;
}

Blob decode(std::span<const Codec> codecs, Blob encoded, std::uint64_t capacity) {
  for (std::size_t i = codecs.size(); i-- > 0;) {
    encoded = undo(codecs[i], encoded, encoded_bound(codecs.first(i), capacity));
  }
  return encoded;
}

Blob decode_any_size(std::span<const Codec> codecs, const Blob& encoded) {
  for (std::uint64_t capacity = std::min(4 * encoded.bytes.size() + framing_bytes, max_chunk_bytes);;
       capacity = std::min(4 * capacity, max_chunk_bytes)) {
    try {
      return decode(codecs, encoded, capacity);
    } catch (const TooLong&) {
      if (capacity == max_chunk_bytes) throw;
    }
  }
}

std::uint32_t crc32c_of(Bytes data) { return checksum_of(Kind::crc32c, data); }

}  // namespace tstore::formats::zarr
