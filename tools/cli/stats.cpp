// The stats command: a Summary as text and as JSON.
#include <fmt/format.h>

#include <cmath>

#include "tools/cli/decoding.hpp"
#include "tools/cli/other_stats.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/stats_along_axes.hpp"
#include "tools/cli/summary.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/formats/base/cell_windows.hpp"

namespace tstore::cli {
namespace {

/// With more digits than `digits` where the values lie close together and far from zero.
std::string format_rounded(const Summary& summary, Wide value, int digits) {
  const Wide spread = summary.maximum() - summary.minimum();
  if (spread > 0 && std::abs(value) > spread) digits += static_cast<int>(std::log10(std::abs(value) / spread));
  return fmt::format("{:.{}g}", value, std::min(digits, holds_integers(summary.dtype()) ? 20 : 17));
}

/// In eighths of a column. Only a count of 0 is blank.
std::string format_bar(std::uint64_t count, std::uint64_t largest) {
  constexpr std::array parts{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  constexpr Wide full = 32 * parts.size();
  const auto eighths = static_cast<std::size_t>(std::ceil(full * count / largest));
  return repeat("█", eighths / parts.size()) + parts[eighths % parts.size()];
}

void print_histogram(const Summary& summary) {
  const std::vector<Summary::Bin> bins = summary.histogram();
  const bool integers = holds_integers(summary.dtype());
  const auto format = [&](Wide edge) { return integers ? summary.format(edge) : format_rounded(summary, edge, 6); };
  const std::uint64_t largest = std::ranges::max(bins, {}, &Summary::Bin::count).count;
  Table rows{{"FROM", "TO", "COUNT", "SHARE"}};
  for (std::size_t i = 0; i < bins.size(); ++i) {
    const auto [start, count] = bins[i];
    const Wide end = i + 1 == bins.size() ? summary.maximum() : bins[i + 1].start - (integers ? 1 : 0);
    const double percent = 100 * static_cast<double>(count) / static_cast<double>(summary.finite_count());
    rows.push_back({format(start), format(end), std::to_string(count),
                    count > 0 && percent < 0.05 ? "<0.1%" : fmt::format("{:.1f}%", percent),
                    format_bar(count, largest)});
  }
  fmt::print("\n");
  print_table(rows, ">>>><");
}

Table heading(const Source& source, const Figures& figures) {
  const DType dtype = source.info.dtype;
  Table rows{
      {"shape", to_string(source.shape())},
      {"dtype", fmt::format("{}{}", to_string(dtype), kind_of(dtype) == DTypeKind::complex ? ", by magnitude" : "")}};
  rows.insert(rows.end(), figures.rows.begin(), figures.rows.end());
  return rows;
}

std::string json_heading(const Source& source, const Figures& figures) {
  return fmt::format("{}{}{}", source.json_members(), figures.members.empty() ? "" : ",",
                     fmt::join(figures.members, ","));
}

void print_text(Table rows, const Decoding& decoding, const Summary& summary) {
  rows.push_back({"count", std::to_string(summary.finite_count() + summary.nan_count() + summary.infinite_count() +
                                          summary.missing_count())});
  const auto add_left_out = [&](const char* label, std::uint64_t count) {
    rows.push_back(
        {label, fmt::format("{}{}", count, count > 0 && summary.finite_count() > 0 ? ", left out below" : "")});
  };
  if (const std::string packing = decoding.describe_packing(); !packing.empty()) {
    rows.insert(rows.end() - 1, {"unpacked by", packing});
  }
  if (const std::string marks = decoding.describe_marks(); !marks.empty()) {
    add_left_out("missing", summary.missing_count());
    rows.back().back() += fmt::format(" ({})", marks);
  }
  add_left_out("NaN", summary.nan_count());
  if (summary.infinite_count() > 0) add_left_out("infinite", summary.infinite_count());
  if (summary.finite_count() == 0) return print_table(rows, "<<");
  rows.insert(rows.end(), {{"minimum", summary.format(summary.minimum())},
                           {"maximum", summary.format(summary.maximum())},
                           {"mean", format_rounded(summary, summary.mean(), 7)},
                           {"deviation", format_rounded(summary, summary.deviation(), 7)},
                           {"mean magnitude", format_rounded(summary, summary.mean_magnitude(), 7)}});
  print_table(rows, "<<");
  if (summary.minimum() < summary.maximum()) print_histogram(summary);
}

void print_json(const std::string& first_members, const Decoding& decoding, const Summary& summary) {
  std::vector<std::string> edges;
  std::vector<std::uint64_t> counts;
  for (const auto& [start, count] : summary.histogram()) {
    edges.push_back(summary.format(start, true));
    counts.push_back(count);
  }
  if (!edges.empty()) edges.push_back(summary.format(summary.maximum(), true));
  const auto real = [&](Wide value) {
    return summary.finite_count() > 0 ? fmt::format("{}", static_cast<double>(value)) : "null";
  };
  fmt::print(R"({{{},{},"mean":{},"std":{},"mean_abs":{},"histogram":{{"edges":[{}],"counts":[{}]}},{}}})"
             "\n",
             first_members, summary.json_members(), real(summary.mean()), real(summary.deviation()),
             real(summary.mean_magnitude()), fmt::join(edges, ","), fmt::join(counts, ","),
             decoding.json_members(summary));
}

}  // namespace

void run_stats(const Arguments& arguments) {
  const Source source(arguments);
  const DType dtype = source.info.dtype;
  if (!arguments.dims.empty()) return print_stats_along_axes(arguments, source);
  ProgressBar bar("stats");
  Figures figures;
  if (source.tensor.is_ragged() || is_time(dtype))
    figures = (source.tensor.is_ragged() ? cell_figures : time_figures)(source, bar.callback());
  if (!is_number(dtype)) {
    bar.clear();
    return arguments.json ? fmt::print("{{{}}}\n", json_heading(source, figures))
                          : print_table(heading(source, figures), "<<");
  }
  Decoding decoding(source, arguments.as_stored);
  Summary summary(decoding.dtype());
  if (source.tensor.is_ragged()) {
    formats::for_each_cell_window(Ragged(source.tensor), source.region, [&](const Box&, const RaggedArray& cells) {
      decoding.add_to(summary, cells.values);
    });
  } else {
    const std::int64_t unwritten =
        source.scan(bar.callback(), [&](const Box&, const View& window) { decoding.add_to(summary, window); });
    decoding.add_to(summary, source.info.fill_value, unwritten);
  }
  bar.clear();
  arguments.json ? print_json(json_heading(source, figures), decoding, summary)
                 : print_text(heading(source, figures), decoding, summary);
}

}  // namespace tstore::cli
