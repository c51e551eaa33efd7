// What the codecs in metadata stand for. These throw Lacking.
#pragma once

#include "tools/formats/zarr/codecs.hpp"
#include "tools/formats/zarr/extension.hpp"

namespace tstore::formats::zarr {

/// One that takes elements, and gives others. Nothing for any other codec.
[[nodiscard]] std::optional<Codec> number_codec(const Extension& codec);
/// Any that can be undone on bytes.
[[nodiscard]] Codec byte_codec(const Extension& codec);
/// It drops bits when writing, and has nothing to undo.
[[nodiscard]] bool only_rounds(const Extension& codec);

}  // namespace tstore::formats::zarr
