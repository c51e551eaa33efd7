// The codec whose payload is the elements as they are.
#pragma once

#include "buffers/codecs/codec.hpp"

namespace tstore {

[[nodiscard]] std::shared_ptr<const Codec> make_noop_codec();

}  // namespace tstore
