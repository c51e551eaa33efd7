// The codec whose payload is one gzip member.
#pragma once

#include "buffers/codecs/codec.hpp"

namespace tstore {

[[nodiscard]] std::shared_ptr<const Codec> make_gzip_codec();

}  // namespace tstore
