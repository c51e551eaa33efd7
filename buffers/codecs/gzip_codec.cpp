#include "buffers/codecs/gzip_codec.hpp"

#include <libdeflate.h>

#include "mmap/base/per_thread.hpp"

namespace tstore {
namespace {

/// The gzip program's default.
constexpr int level = 6;

struct Compressor {
  std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> context{
      allocated(libdeflate_alloc_compressor(level)), libdeflate_free_compressor};
};

struct Decompressor {
  std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> context{
      allocated(libdeflate_alloc_decompressor()), libdeflate_free_decompressor};
};

class GzipEncoder final : public Encoder {
 public:
  std::size_t encode(Bytes elements, MutableBytes payload) override {
    const std::size_t size = libdeflate_gzip_compress(per_thread<Compressor>()->context.get(), elements.data(),
                                                      elements.size(), payload.data(), payload.size());
    if (size == 0) fail<Error>("gzip cannot fit {} bytes into {}", elements.size(), payload.size());
    return size;
  }
};

class GzipCodec final : public Codec {
 public:
  [[nodiscard]] CodecId id() const override { return CodecId::gzip; }
  [[nodiscard]] std::string name() const override { return "gzip"; }
  [[nodiscard]] std::size_t max_payload(const ElementFormat&, std::size_t element_bytes) const override {
    return libdeflate_gzip_compress_bound(nullptr, element_bytes);
  }
  [[nodiscard]] std::unique_ptr<Encoder> encoder(const ElementFormat&) const override {
    return std::make_unique<GzipEncoder>();
  }

  void decode(const ElementFormat&, Bytes payload, MutableBytes elements) const override {
    std::size_t used = 0;
    const libdeflate_result result =
        libdeflate_gzip_decompress_ex(per_thread<Decompressor>()->context.get(), payload.data(), payload.size(),
                                      elements.data(), elements.size(), &used, nullptr);
    if (result != LIBDEFLATE_SUCCESS) fail<Corrupt>("the payload is not a gzip member of {} bytes", elements.size());
    if (used != payload.size()) fail<Corrupt>("the payload has {} bytes after its gzip member", payload.size() - used);
  }
};

}  // namespace

std::shared_ptr<const Codec> make_gzip_codec() { return std::make_shared<GzipCodec>(); }

}  // namespace tstore
