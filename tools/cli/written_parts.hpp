// Where a tensor's stored chunks lie in a slice of it.
#pragma once

#include "tools/cli/source.hpp"

namespace tstore::cli {

/// Visits disjoint boxes of the slice, which is not empty. Outside them, every element is the fill value.
void for_each_written_part(const Source& source, FunctionRef<void(const Box&)> visit);

}  // namespace tstore::cli
