// Reading and assigning the elements of a mapped tensor in place.
#pragma once

#include "store/generations/generation_reader.hpp"

namespace tstore {

/// `destination` has the shape of the selection's result. It may be a view of the tensor itself.
void read_mapped(Connection& connection, const Descriptor& tensor, const Resolved& selection, const View& destination,
                 Cast cast);

/// A short cut for the commonest read: a few KiB of a mapped tensor, chosen by integers alone. Nothing for any other.
[[nodiscard]] std::optional<View> try_read_small_row(GenerationReader& reader, const Descriptor& tensor,
                                                     const Selection& selection);

/// Broadcasts `source`, and saturates. The source and the index arrays may be views of the tensor itself.
void write_mapped(Connection& connection, const Descriptor& tensor, const Resolved& selection, const View& source);

}  // namespace tstore
