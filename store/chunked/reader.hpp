// Reading from a chunked tensor.
#pragma once

#include "store/engine/state.hpp"

namespace tstore {

/// `destination` has the shape of the selection's result.
void read_chunked(State& state, const Descriptor& tensor, const Resolved& selection, const View& destination,
                  Cast cast);

}  // namespace tstore
