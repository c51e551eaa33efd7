// Reading from a chunked tensor.
#pragma once

#include "store/generations/generation_reader.hpp"

namespace tstore {

/// `destination` has the shape of the selection's result.
void read_chunked(GenerationReader& reader, const Descriptor& tensor, const Resolved& selection,
                  const View& destination, Cast cast);

/// Neighbouring positions on the first axis.
struct Run {
  std::int64_t start;
  std::int64_t stop;
};

/// Copies the rows of each run in turn to `memory`. The tensor's chunks span whole rows. A transaction does not come to
/// rely on them.
void read_runs(GenerationReader& reader, const Descriptor& tensor, std::span<const Run> runs, std::byte* memory);

}  // namespace tstore
