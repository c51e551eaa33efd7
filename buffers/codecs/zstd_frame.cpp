#include "buffers/codecs/zstd_frame.hpp"

#define ZSTD_STATIC_LINKING_ONLY  // For the name of one parameter; only stable functions are called.
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

#include "mmap/base/per_thread.hpp"

namespace tstore {
namespace {

struct ZstdCompressor {
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context{allocated(ZSTD_createCCtx()), ZSTD_freeCCtx};
};

struct ZstdDecompressor {
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{allocated(ZSTD_createDCtx()), ZSTD_freeDCtx};
};

/// The fastest match finder, with the smallest table and a step so long that it looks at almost nothing. Any setting
/// that a zstd refuses costs only speed or size.
struct HuffmanCompressor : ZstdCompressor {
  HuffmanCompressor() {
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_strategy, ZSTD_fast);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_hashLog, ZSTD_HASHLOG_MIN);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_minMatch, ZSTD_MINMATCH_MAX);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_targetLength, ZSTD_TARGETLENGTH_MAX);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
  }
};

/// From here on zstd may split blocks, which in 1.5.0 to 1.5.4 very rarely gives a wrong frame.
constexpr int first_splitting_level = 13;

bool decodes_to(Bytes frame, Bytes content) {
  std::vector<std::byte> decoded(content.size());
  const auto decompressor = per_thread<ZstdDecompressor>();
  return ZSTD_decompressDCtx(decompressor->context.get(), decoded.data(), decoded.size(), frame.data(), frame.size()) ==
             content.size() &&
         std::ranges::equal(decoded, content);
}

std::optional<std::size_t> size_if_it_fit(std::size_t result) {
  switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_no_error: return result;
    case ZSTD_error_dstSize_tooSmall: return std::nullopt;
    case ZSTD_error_memory_allocation: throw std::bad_alloc();
    default: fail<Error>("zstd cannot compress: {}", ZSTD_getErrorName(result));
  }
}

}  // namespace

std::optional<std::size_t> compress_frame(Bytes content, int level, MutableBytes frame) {
  const auto compressor = per_thread<ZstdCompressor>();
  const auto size = size_if_it_fit(
      ZSTD_compressCCtx(compressor->context.get(), frame.data(), frame.size(), content.data(), content.size(), level));
  return size && level >= first_splitting_level && !decodes_to(frame.first(*size), content) ? std::nullopt : size;
}

std::optional<std::size_t> compress_frame_huffman(Bytes content, MutableBytes frame) {
  const auto compressor = per_thread<HuffmanCompressor>();
  return size_if_it_fit(
      ZSTD_compress2(compressor->context.get(), frame.data(), frame.size(), content.data(), content.size()));
}

void decompress_frame(Bytes frame, MutableBytes content) {
  // Left alone, zstd would also take several frames, and hand those of its early versions to their old decoders.
  if (frame.size() < sizeof(std::uint32_t) || load<std::uint32_t>(frame.data()) != ZSTD_MAGICNUMBER ||
      ZSTD_findFrameCompressedSize(frame.data(), frame.size()) != frame.size()) {
    fail<Corrupt>("{} bytes of the payload should be one zstd frame, but are not", frame.size());
  }
  const auto decompressor = per_thread<ZstdDecompressor>();
  const std::size_t size =
      ZSTD_decompressDCtx(decompressor->context.get(), content.data(), content.size(), frame.data(), frame.size());
  if (ZSTD_isError(size) != 0) fail<Corrupt>("a zstd frame is damaged: {}", ZSTD_getErrorName(size));
  if (size != content.size()) fail<Corrupt>("a zstd frame holds {} bytes, but {} are needed", size, content.size());
}

}  // namespace tstore
