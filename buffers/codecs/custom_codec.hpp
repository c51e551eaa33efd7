// A user's codec, held to its contract.
#pragma once

#include "buffers/codecs/codec.hpp"

namespace tstore {

class CustomCodec;

[[nodiscard]] std::shared_ptr<const Codec> make_custom_codec(std::string name,
                                                             std::shared_ptr<const CustomCodec> codec);

}  // namespace tstore
