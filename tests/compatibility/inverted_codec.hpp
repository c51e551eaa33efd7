// The custom codec that the kept stores use.
#pragma once

#include <algorithm>

#include <tstore/codec.hpp>

namespace tstore::testing {

struct Inverted : CustomCodec {
  [[nodiscard]] std::size_t max_payload(const Format&, std::size_t element_bytes) const override {
    return element_bytes;
  }
  std::size_t encode(const Format&, std::span<const std::byte> from, std::span<std::byte> to) const override {
    return std::ranges::transform(from, to.begin(), [](std::byte byte) { return ~byte; }).out - to.begin();
  }
  std::size_t decode(const Format& format, std::span<const std::byte> from, std::span<std::byte> to) const override {
    return from.size() == to.size() ? encode(format, from, to) : 0;
  }
};

inline void register_inverted_codec() {
  [[maybe_unused]] static const bool once = (register_codec("inverted", std::make_shared<Inverted>()), true);
}

}  // namespace tstore::testing
