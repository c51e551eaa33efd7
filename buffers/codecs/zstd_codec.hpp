// The default codec: zstd on byte planes. docs/format-payload.md gives its bytes.
#pragma once

#include <memory>
#include <optional>

#include "buffers/codecs/codec.hpp"

namespace tstore {

/// With no `level`, it spends on each plane only the effort that pays.
[[nodiscard]] std::shared_ptr<const Codec> make_zstd_codec(std::optional<int> level);

}  // namespace tstore
