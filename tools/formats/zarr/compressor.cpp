#include "tools/formats/zarr/compressor.hpp"

#include <blosc.h>
#include <libdeflate.h>
#include <zstd.h>

#include <charconv>

#include "mmap/base/per_thread.hpp"
#include "mmap/base/text.hpp"
#include "tools/formats/base/format.hpp"

namespace tstore::formats::zarr {
namespace {

struct ZstdContext {
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

std::size_t put_zstd(Bytes content, MutableBytes to, int level) {
  const auto context = per_thread<ZstdContext>();
  if (!context->zstd) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context->zstd.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context->zstd.get(), ZSTD_c_checksumFlag, 1);
  const std::size_t size = ZSTD_compress2(context->zstd.get(), to.data(), to.size(), content.data(), content.size());
  return ZSTD_isError(size) != 0 ? 0 : size;
}

std::size_t put_gzip(Bytes content, MutableBytes to, int level) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> gzip(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  if (!gzip) throw std::bad_alloc();
  return libdeflate_gzip_compress(gzip.get(), content.data(), content.size(), to.data(), to.size());
}

}  // namespace

Compressor::Compressor(const std::optional<std::string>& name) {
  const std::string given = name.value_or("zstd");
  kind_ = given.substr(0, given.find(':'));
  const char* end = given.data() + given.size();
  const bool is_read = given == kind_ || (given.size() > kind_.size() + 1 &&
                                          std::from_chars(given.data() + kind_.size() + 1, end, level_).ptr == end);
  const int most = kind_ == "zstd" ? 22 : kind_ == "gzip" || kind_ == "blosc" ? 9 : given == "none" ? 1 : 0;
  if (!is_read || level_ < 1 || level_ > most)
    fail<InvalidArgument>("Zarr's codecs are zstd (levels 1 to 22), gzip and blosc (1 to 9) and none, and not {}",
                          quote(given));
}

std::optional<std::string> Compressor::json(int version, std::size_t item_bytes) const {
  if (kind_ == "none") return std::nullopt;
  std::string settings =
      fmt::format(R"("level": {}{})", level_, kind_ == "zstd" && version == 3 ? R"(, "checksum": true)" : "");
  if (kind_ == "blosc")
    settings = fmt::format(R"("cname": "zstd", "clevel": {}, "blocksize": 0, "shuffle": {})", level_,
                           version == 2 ? "1" : fmt::format(R"("shuffle", "typesize": {})", item_bytes));
  return version == 2 ? fmt::format(R"({{"id": "{}", {}}})", kind_, settings)
                      : fmt::format(R"({{"name": "{}", "configuration": {{{}}}}})", kind_, settings);
}

Blob Compressor::encode(Bytes content, std::size_t item_bytes) const {
  if (kind_ == "none") return {content};
  const std::size_t room =
      std::max({ZSTD_compressBound(content.size()), libdeflate_gzip_compress_bound(nullptr, content.size()),
                content.size() + BLOSC_MAX_OVERHEAD});
  return Blob::make(room, [&](MutableBytes to) {
    const std::size_t size = kind_ == "zstd" ? put_zstd(content, to, level_)
                             : kind_ == "gzip"
                                 ? put_gzip(content, to, level_)
                                 : std::max(blosc_compress_ctx(level_, BLOSC_SHUFFLE, item_bytes, content.size(),
                                                               content.data(), to.data(), to.size(), "zstd", 0, 1),
                                            0);
    if (size == 0) fail<Error>("{} cannot compress a chunk of {} bytes", kind_, content.size());
    return size;
  });
}

}  // namespace tstore::formats::zarr
