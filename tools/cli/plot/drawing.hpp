// Drawing a chart. Each medium first tells the size that the chart is to be read for.
#pragma once

#include "tools/cli/plot/chart.hpp"

namespace tstore::cli {

// png_drawing.cpp
[[nodiscard]] Size png_size(const Chart& chart);
/// The bytes of the file.
[[nodiscard]] std::string draw_png(const Chart& chart);

// text_drawing.cpp
/// These suit standard output: its size and colours if it is a terminal.
[[nodiscard]] Size text_size(const Chart& chart);
[[nodiscard]] std::string draw_text(const Chart& chart, Size size);

}  // namespace tstore::cli
