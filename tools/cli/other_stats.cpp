#include "tools/cli/other_stats.hpp"

#include <fmt/format.h>

#include "tools/cli/values.hpp"
#include "tools/formats/base/cell_windows.hpp"

namespace tstore::cli {
namespace {

constexpr std::size_t max_labels = 10'000;
constexpr std::int64_t max_label_bytes = 1000;
constexpr std::size_t shown_labels = 10;

struct TimeRange {
  void add(const View& times, std::int64_t repeats) {
    for (const std::int64_t count : times.to_vector<std::int64_t>()) {
      missing += count == not_a_time ? repeats : 0;
      least = std::min(least, count == not_a_time ? least : count);
      most = std::max(most, count);
    }
  }

  std::int64_t missing = 0;
  std::int64_t least = INT64_MAX;
  std::int64_t most = not_a_time;
};

/// Nothing if there are too many different ones to be labels.
void add_commonest(Figures& figures, const Source& source, const ProgressCallback& progress) {
  struct TooMany {};
  std::map<std::string, std::int64_t, std::less<>> counts;
  try {
    formats::for_each_cell_window(Ragged(source.tensor), source.region, [&](const Box&, const RaggedArray& cells) {
      if (progress) progress(0, 0);
      for (std::int64_t i = 0; i < cells.size(); ++i) {
        if (!cells.is_missing(i)) ++counts[std::string(*cells.text(i))];
        if (counts.size() > max_labels) throw TooMany();
      }
    });
  } catch (const TooMany&) {
    return;
  }
  figures.add("distinct", "distinct", std::to_string(counts.size()));
  std::vector<std::pair<std::string, std::int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& label) { return label.second; });
  std::vector<std::string> pairs;
  for (const auto& [label, count] : std::span(sorted).first(std::min(sorted.size(), shown_labels))) {
    const RaggedArray cell = RaggedArray::of({label});
    figures.rows.push_back(
        {pairs.empty() ? "commonest" : "",
         fmt::format("{} of {:.80}", count, format_cell(cell, 0, source.info.dtype, Notation::python))});
    pairs.push_back(fmt::format("[{},{}]", format_cell(cell, 0, source.info.dtype, Notation::json), count));
  }
  figures.members.push_back(fmt::format(R"("commonest":[{}])", fmt::join(pairs, ",")));
}

}  // namespace

void Figures::add(std::string_view label, std::string_view key, const std::string& shown,
                  const std::optional<std::string>& json) {
  rows.push_back({std::string(label), shown});
  members.push_back(fmt::format(R"("{}":{})", key, json.value_or(shown)));
}

Figures time_figures(const Source& source, const ProgressCallback& progress) {
  TimeRange range;
  const std::int64_t unwritten = source.scan(progress, [&](const Box&, const View& window) { range.add(window, 1); });
  if (unwritten > 0) range.add(source.info.fill_value, unwritten);
  Figures figures;
  figures.add("count", "count", std::to_string(element_count(source.region.shape())));
  figures.add("missing", "missing_count", std::to_string(range.missing));
  const auto add = [&](const char* label, const char* key, std::int64_t count) {
    const View time = View(range.least > range.most ? not_a_time : count).copy(source.info.dtype);
    figures.add(label, key, format_element(time, Notation::python), format_element(time, Notation::json));
  };
  add("minimum", "min", range.least);
  add("maximum", "max", range.most);
  return figures;
}

Figures cell_figures(const Source& source, const ProgressCallback& progress) {
  const formats::CellSizes sizes = formats::measure_cells(Ragged(source.tensor), source.region);
  const std::int64_t count = element_count(source.region.shape());
  const std::string unit = is_string(source.info.dtype) ? " bytes" : "";
  Figures figures;
  figures.add("cells", "cells", std::to_string(count));
  figures.add("missing cells", "missing_cells", std::to_string(sizes.missing));
  const auto add_length = [&](const char* label, const char* key, const std::string& length) {
    figures.add(label, key, length + unit, length);
  };
  add_length("total length", "total_length", std::to_string(sizes.values));
  add_length("shortest", "min_length", std::to_string(sizes.shortest));
  add_length("longest", "max_length", std::to_string(sizes.longest));
  add_length("mean length", "mean_length",
             fmt::format("{:.7g}", static_cast<double>(sizes.values) /
                                       static_cast<double>(std::max<std::int64_t>(count - sizes.missing, 1))));
  if (is_string(source.info.dtype) && sizes.longest <= max_label_bytes) add_commonest(figures, source, progress);
  return figures;
}

}  // namespace tstore::cli
