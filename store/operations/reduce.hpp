// Reducing a selection of a tensor, on either kind of storage.
#pragma once

#include <tstore/reduce.hpp>

#include "store/generations/generation_reader.hpp"

namespace tstore {

[[nodiscard]] View reduce_elements(GenerationReader& reader, const Descriptor& tensor, const Selection& selection,
                                   Reduction reduction, const ReduceOptions& options);

}  // namespace tstore
