// The codecs that round floats to 8 or 16 bits. docs/format-payload.md gives their bytes.
#pragma once

#include "buffers/codecs/codec.hpp"

namespace tstore {

/// float16, float8, int16, int8 and uint8.
[[nodiscard]] std::array<std::shared_ptr<const Codec>, 5> make_lossy_codecs();

}  // namespace tstore
