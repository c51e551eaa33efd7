// The codecs by name, and the one that does nothing.
#include "buffers/codecs/codec.hpp"

#include <algorithm>
#include <charconv>

#include "buffers/codecs/zstd_codec.hpp"
#include "buffers/codecs/zstd_frame.hpp"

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

std::string ascii_lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  return lower;
}

int parse_zstd_level(std::string_view text) {
  int level = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), level);
  // Level 0 means "the default" to zstd and "do not compress" to gzip, so it is refused and not guessed at.
  if (error != std::errc() || end != text.data() + text.size() || level == 0 || level < min_zstd_level ||
      level > max_zstd_level) {
    fail<InvalidArgument>("'{}' is not a zstd level; use 1 to {}, -1 to {} for more speed, or plain 'zstd'", text,
                          max_zstd_level, min_zstd_level);
  }
  return level;
}

}  // namespace

std::shared_ptr<const Codec> find_codec(std::string_view name) {
  constexpr std::string_view with_level = "zstd:";
  const std::string lower = ascii_lowercase(name);
  if (lower == "noop" || lower == "none") return std::make_shared<NoopCodec>();
  if (lower == "zstd") return make_zstd_codec(std::nullopt);
  if (lower.starts_with(with_level)) return make_zstd_codec(parse_zstd_level(name.substr(with_level.size())));
  fail<InvalidArgument>("there is no codec named '{}'; use zstd, zstd:<level> or noop (also called none)", name);
}

}  // namespace tstore
