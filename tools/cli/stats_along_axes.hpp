// The stats command with --axis: figures for each position on the other axes.
#pragma once

#include "tools/cli/source.hpp"

namespace tstore::cli {

void print_stats_along_axes(const Arguments& arguments, const Source& source);

}  // namespace tstore::cli
