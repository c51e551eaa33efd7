// The plot command: where a chart goes.
#include <fmt/format.h>
#include <strings.h>
#include <unistd.h>

#include "mmap/base/text.hpp"
#include "tools/cli/interrupt.hpp"
#include "tools/cli/locations.hpp"
#include "tools/cli/plot/drawing.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/formats/transfer/staging.hpp"

namespace tstore::cli {
namespace {

void check_output(const Arguments& arguments) {
  check_local(*arguments.file, LocalUse::file_to_write);
  const Path& file = *arguments.file;
  if (file == "-") {
    if (arguments.json) fail<UsageError>("the picture and --json cannot both go to standard output");
    if (isatty(STDOUT_FILENO) != 0)
      fail<UsageError>("standard output is a terminal; redirect it, or leave out --output");
  } else if (strcasecmp(file.extension().c_str(), ".png") != 0) {
    fail<UsageError>("--output writes a PNG file, but '{}' does not end in .png", file.native());
  } else if (status_of(file) && !std::filesystem::is_regular_file(file)) {
    fail<Exists>("'{}' exists and is not a regular file", file.native());
  } else if (status_of(file) && !arguments.force) {
    fail<Exists>("'{}' exists; use --force to replace it", file.native());
  }
}

void save(const formats::StagedPath& staged, std::string_view bytes, bool force) {
  const File file(staged.path(), File::Access::create_new);
  file.write(0, std::as_bytes(std::span(bytes)));
  file.sync();
  check_interrupt();
  staged.publish(force ? Replace::yes : Replace::no);
}

/// Prints the prefix and a JSON list, of which `item` prints each item.
void print_list(std::string_view prefix, std::int64_t count, FunctionRef<void(std::int64_t)> item) {
  fmt::print("{}[", prefix);
  for (std::int64_t i = 0; i < count; ++i) {
    if (i > 0) fmt::print(",");
    item(i);
  }
  fmt::print("]");
}

void print_json(const Source& source, const Chart& chart) {
  const auto print_value = [&](std::int64_t cell, double value) {
    chart.cells[cell].count > 0 ? fmt::print("{}", value) : fmt::print("null");
  };
  const auto print_mean = [&](std::int64_t cell) { print_value(cell, chart.cells[cell].mean); };
  const auto print_starts = [](std::string_view prefix, const Axis& axis) {
    print_list(prefix, axis.cells,
               [&](std::int64_t i) { fmt::print("{}", axis.start + axis.first_of(i) * axis.step); });
  };
  const std::int64_t width = chart.columns.cells;
  const std::int64_t depth = chart.channels.extent;
  fmt::print("{{{},{}", source.json_members(), chart.summary.json_members());
  print_starts(R"(,"columns":)", chart.columns);
  if (chart.is_line()) {
    print_list(R"(,"lows":)", width, [&](std::int64_t i) { print_value(i, chart.envelopes[i].low); });
    print_list(R"(,"highs":)", width, [&](std::int64_t i) { print_value(i, chart.envelopes[i].high); });
    print_list(R"(,"means":)", width, print_mean);
  } else {
    print_starts(R"(,"rows":)", chart.rows);
    print_list(R"(,"means":)", chart.rows.cells, [&](std::int64_t row) {
      print_list("", width, [&](std::int64_t column) {
        const std::int64_t first = (row * width + column) * depth;
        depth == 1 ? print_mean(first) : print_list("", depth, [&](std::int64_t i) { print_mean(first + i); });
      });
    });
  }
  fmt::print(",{}}}\n", chart.decoding.json_members(chart.summary));
}

}  // namespace

void run_plot(const Arguments& arguments) {
  std::optional<formats::StagedPath> staged;
  if (arguments.file) check_output(arguments);
  if (arguments.file && arguments.file != "-") staged.emplace(std::filesystem::weakly_canonical(*arguments.file));

  const Source source(arguments);
  if (source.tensor.is_ragged() || !is_number(source.info.dtype))
    fail<InvalidType>("a plot is of an array of numbers, and '{}' is {} of shape {}; try stats", source.info.name,
                      to_string(source.info.dtype), to_string(source.info.shape));
  Chart chart(arguments, source);
  const Size size = arguments.file || arguments.json ? png_size(chart) : text_size(chart);
  ProgressBar bar("plot");
  chart.read(source, size, bar.callback());
  bar.clear();

  if (staged) save(*staged, draw_png(chart), arguments.force);
  if (arguments.json) return print_json(source, chart);
  if (staged) return fmt::print("plotted to '{}'\n", escape_unprintable(arguments.file->native()));
  fmt::print("{}", arguments.file ? draw_png(chart) : draw_text(chart, size));
}

}  // namespace tstore::cli
