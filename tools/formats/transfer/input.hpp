// What a user names as a source: a file, a folder, a pipe or standard input.
#pragma once

#include "tools/formats/base/format.hpp"
#include "tools/formats/transfer/staging.hpp"

namespace tstore::formats {

/// For messages: the path in quotes, or "standard input".
[[nodiscard]] std::string describe_input(const Path& given);

/// A source whose format is known, at a path that can be read in any order and more than once.
class Input {
 public:
  enum class Naming { needed, not_needed };

  /// Copies a pipe, and unpacks gzip or a zipped folder, to a temporary place beside `store`. With Naming::needed, a
  /// pipe that cannot name its array is refused first.
  Input(const Path& given, const Path& store, const ImportOptions& options, Naming naming);

  [[nodiscard]] const Path& path() const { return path_; }
  /// What a single array is named after.
  [[nodiscard]] const std::string& stem() const { return stem_; }
  [[nodiscard]] const Format& format() const { return *format_; }

 private:
  void spool(const Path& given, const Path& store, const ImportOptions& options, Naming naming);
  void identify(const Path& given, const Path& store, const ImportOptions& options);
  const Path& make_room(const Path& store);

  Path path_;
  std::string stem_;
  const Format* format_ = nullptr;
  std::unique_ptr<StagedPath> spool_;
  /// What `spool_` was made from, until that is complete.
  std::unique_ptr<StagedPath> packed_;
};

}  // namespace tstore::formats
