#include "buffers/codecs/custom_codec.hpp"

#include <algorithm>

#include <tstore/codec.hpp>

#include "mmap/base/function_ref.hpp"

namespace tstore {
namespace {

/// Keeps the record of the largest chunk within its 32-bit size.
std::size_t payload_limit(std::size_t element_bytes) { return 4 * element_bytes + (1 << 20); }

bool same_bytes(Bytes a, Bytes b) { return text_of(a) == text_of(b); }

bool keeps_fill(Bytes fill, Bytes before, Bytes after) {
  for (std::size_t at = 0; at < before.size() && !fill.empty(); at += fill.size()) {
    if (same_bytes(before.subspan(at, fill.size()), fill) && !same_bytes(after.subspan(at, fill.size()), fill))
      return false;
  }
  return true;
}

class CheckedCodec final : public Codec {
 public:
  CheckedCodec(std::string name, std::shared_ptr<const CustomCodec> codec)
      : name_(std::move(name)), codec_(std::move(codec)) {
    call<Error>("say whether it is lossy", [&] { lossy_ = codec_->lossy(); });
  }

  [[nodiscard]] CodecId id() const override { return CodecId::custom; }
  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] bool lossy() const override { return lossy_; }

  void check_type(DType dtype) const override {
    call<InvalidType>("be used", [&] {
      if (!codec_->accepts(dtype)) fail<InvalidType>("it does not take {}", to_string(dtype));
    });
  }

  [[nodiscard]] std::size_t max_payload(const ElementFormat& format, std::size_t element_bytes) const override {
    std::size_t size = 0;
    call<Error>("encode", [&] {
      size = codec_->max_payload({format.dtype, format.fill_value}, element_bytes);
      if (size > payload_limit(element_bytes)) {
        fail<Error>("it asks for {} bytes to encode {}, and the limit is {}", size, element_bytes,
                    payload_limit(element_bytes));
      }
    });
    return size;
  }

  [[nodiscard]] std::unique_ptr<Encoder> encoder(const ElementFormat& format) const override {
    return std::make_unique<CheckedEncoder>(*this, format);
  }

  void decode(const ElementFormat& format, Bytes payload, MutableBytes elements) const override {
    call<Corrupt>("decode", [&] { decode_all(format, payload, elements); });
  }

 private:
  /// Decodes each payload, since the old chunk may be gone by the time that a reader finds the new one useless.
  class CheckedEncoder final : public Encoder {
   public:
    CheckedEncoder(const CheckedCodec& owner, const ElementFormat& format) : owner_(owner), format_(format) {}

    std::size_t encode(Bytes elements, MutableBytes payload) override {
      std::size_t size = 0;
      owner_.call<Error>("encode", [&] {
        size = owner_.codec_->encode({format_.dtype, format_.fill_value}, elements, payload);
        if (size > payload.size()) fail<Error>("it claims {} bytes, but had room for {}", size, payload.size());
      });
      owner_.call<Error>("decode what it has just encoded", [&] { check(elements, payload.first(size)); });
      return size;
    }

   private:
    void check(Bytes elements, Bytes payload) {
      decoded_.resize(elements.size());
      // So that a byte which the decoder skips cannot happen to be right.
      std::ranges::transform(elements, decoded_.begin(), [](std::byte byte) { return ~byte; });
      owner_.decode_all(format_, payload, decoded_);
      if (!owner_.lossy_ && !same_bytes(elements, decoded_))
        fail<Error>("the elements come back changed, and it does not say that it is lossy");
      if (owner_.lossy_ && !keeps_fill(format_.fill_value, elements, decoded_))
        fail<Error>("the fill value comes back changed");
    }

    const CheckedCodec& owner_;
    ElementFormat format_;
    std::vector<std::byte> decoded_;
  };

  void decode_all(const ElementFormat& format, Bytes payload, MutableBytes elements) const {
    const std::size_t size = codec_->decode({format.dtype, format.fill_value}, payload, elements);
    if (size != elements.size()) fail<Error>("it gave {} bytes, but {} are needed", size, elements.size());
  }

  /// What the user's code throws becomes a `Kind`. Passed on as it is, a Conflict or NotFound would mislead the store.
  template <class Kind>
  void call(std::string_view action, FunctionRef<void()> work) const {
    try {
      work();
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      fail<Kind>("the custom codec '{}' cannot {}: {}", name_, action, error.what());
    } catch (...) {
      fail<Kind>("the custom codec '{}' cannot {}: it threw something other than a std::exception", name_, action);
    }
  }

  std::string name_;
  std::shared_ptr<const CustomCodec> codec_;
  bool lossy_ = false;
};

}  // namespace

std::shared_ptr<const Codec> make_custom_codec(std::string name, std::shared_ptr<const CustomCodec> codec) {
  return std::make_shared<CheckedCodec>(std::move(name), std::move(codec));
}

}  // namespace tstore
