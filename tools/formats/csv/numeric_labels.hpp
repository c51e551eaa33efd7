// Telling a header of numbers from a row of data.
#pragma once

#include "tools/formats/csv/outline.hpp"

namespace tstore::formats::csv {

/// Whether a row's numbers look like labels that the rows below do not share: years, a count or a scale.
[[nodiscard]] bool has_numeric_labels(const Outline& row, Sample below);

}  // namespace tstore::formats::csv
