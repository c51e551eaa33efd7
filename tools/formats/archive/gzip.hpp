// One gzip member as a stream, in both directions.
#pragma once

#include "tools/formats/base/byte_source.hpp"

namespace tstore::formats {

/// The contents of the member that fills the next `size` bytes of `packed`, which outlives the result.
[[nodiscard]] std::unique_ptr<ByteSource> gunzip(ByteSource& packed, std::uint64_t size);

using ByteSink = FunctionRef<void(Bytes)>;
/// Compresses all that `produce` gives to its argument.
void gzip(FunctionRef<void(ByteSink)> produce, ByteSink packed);

}  // namespace tstore::formats
