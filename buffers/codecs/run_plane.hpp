// Planes that are long runs of equal bytes with little between them. zstd copies such runs several times slower.
#pragma once

#include <optional>

#include "mmap/base/wire.hpp"

namespace tstore {

/// Returns the size, or nothing if it would exceed `out`.
[[nodiscard]] std::optional<std::size_t> encode_runs(Bytes plane, MutableBytes out);
/// Throws Corrupt.
void decode_runs(Bytes runs, MutableBytes plane);

}  // namespace tstore
