// What stats says of dates, durations, text, bytes and ragged rows.
#pragma once

#include "tools/cli/source.hpp"
#include "tools/cli/terminal.hpp"

namespace tstore::cli {

/// Lines of a table, and the same as members of a JSON object.
struct Figures {
  /// `json` is `shown` unless given.
  void add(std::string_view label, std::string_view key, const std::string& shown,
           const std::optional<std::string>& json = {});

  Table rows;
  std::vector<std::string> members;
};

/// How many are missing, and the range.
[[nodiscard]] Figures time_figures(const Source& source, const ProgressCallback& progress);
/// How many cells are missing, and their lengths. For text, also the commonest values.
[[nodiscard]] Figures cell_figures(const Source& source, const ProgressCallback& progress);

}  // namespace tstore::cli
