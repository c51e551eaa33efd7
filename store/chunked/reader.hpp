// Reading from a chunked tensor.
#pragma once

#include "store/generations/generation_reader.hpp"

namespace tstore {

/// `destination` has the shape of the selection's result.
void read_chunked(GenerationReader& reader, const Descriptor& tensor, const Resolved& selection,
                  const View& destination, Cast cast);

}  // namespace tstore
