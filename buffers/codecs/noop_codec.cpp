#include "buffers/codecs/noop_codec.hpp"

#include <algorithm>

namespace tstore {
namespace {

class NoopEncoder final : public Encoder {
 public:
  std::size_t encode(Bytes elements, MutableBytes payload) override {
    std::ranges::copy(elements, payload.begin());
    return elements.size();
  }
};

class NoopCodec final : public Codec {
 public:
  [[nodiscard]] CodecId id() const override { return CodecId::noop; }
  [[nodiscard]] std::string name() const override { return "noop"; }
  [[nodiscard]] std::size_t max_payload(const ElementFormat&, std::size_t element_bytes) const override {
    return element_bytes;
  }
  [[nodiscard]] std::unique_ptr<Encoder> encoder(const ElementFormat&) const override {
    return std::make_unique<NoopEncoder>();
  }
  void decode(const ElementFormat&, Bytes payload, MutableBytes elements) const override {
    if (payload.size() != elements.size())
      fail<Corrupt>("the payload has {} bytes, but its chunk has {}", payload.size(), elements.size());
    std::ranges::copy(payload, elements.begin());
  }
};

}  // namespace

std::shared_ptr<const Codec> make_noop_codec() { return std::make_shared<NoopCodec>(); }

}  // namespace tstore
