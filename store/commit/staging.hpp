// Turning writes to a chunked tensor into staged chunks. Their records go to disk at once, except that a chunk which
// small writes keep changing stays open in memory, or each write would leave a record of it behind.
#pragma once

#include "store/commit/draft.hpp"

namespace tstore {

/// Broadcasts `source`, and saturates. Returns a box around the chunks that it staged, if any.
std::optional<Box> stage_write(Draft& draft, TensorEdit& edit, const Resolved& selection, const View& source,
                               bool skip_equal);

/// Replaces whole chunks as ChunkWriter::copy does.
void stage_records(Draft& draft, TensorEdit& edit, std::span<const std::string> keys,
                   std::span<const std::uint32_t> sizes, FunctionRef<Bytes(std::size_t)> payload);
/// Sets a whole chunk to the fill value.
void stage_removal(Draft& draft, TensorEdit& edit, const std::string& key);

/// Stages the rows of an append for the tensor's tail, if they are few and leave its last chunk open. Saturates.
[[nodiscard]] bool try_stage_in_tail(Draft& draft, TensorEdit& edit, const View& rows);

/// Stages the chunk that the tail lies in, so that the commit leaves no tail. A write to that chunk does so too.
void fold_tail(Draft& draft, TensorEdit& edit);

/// Gives each open chunk its record.
void write_open_chunks(Draft& draft);

/// Sets everything outside `shape` to the fill value, so that growing again cannot bring it back.
void stage_shrink(Draft& draft, TensorEdit& edit, const Shape& shape);

/// Applies the patches of the staged chunks at `keys` to the versions that `newer` has.
void stage_merge(Draft& draft, TensorEdit& edit, std::span<const std::string> keys, GenerationReader& newer);

}  // namespace tstore
