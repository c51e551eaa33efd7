// Which arrays of a file an import takes, and what it says of the rest.
#pragma once

#include <set>

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// For all the files of one import.
class Choice {
 public:
  explicit Choice(const ImportOptions& options)
      : options_(options), unseen_(options.only.begin(), options.only.end()) {}

  /// The members to import. Warns of what is left out, and throws Unsupported if that is data, unless the import is
  /// partial. `source` is the file, for messages.
  [[nodiscard]] std::vector<std::size_t> choose(const Contents& contents, const Format& format, std::string_view stem,
                                                std::string_view source);
  /// Throws NotFound if ImportOptions::only has a name that no file had.
  void finish() const;

 private:
  bool takes(std::string_view name);

  const ImportOptions& options_;
  std::set<std::string> unseen_;
  /// Some of the names that could have been chosen.
  std::vector<std::string> offered_;
};

}  // namespace tstore::formats
