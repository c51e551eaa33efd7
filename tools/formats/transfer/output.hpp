// What a user names as the target of an export: a file, a folder or standard output.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// Nobody reads standard output any more.
struct ClosedPipe : std::exception {};

/// Until publish(), a file or folder exists only under a temporary name, and is removed on destruction.
class Output {
 public:
  virtual ~Output() = default;
  /// This object and `contents` outlive the writer.
  [[nodiscard]] virtual std::unique_ptr<Writer> open(const Contents& contents) = 0;
  /// Both come after Writer::finish().
  virtual void sync() {}
  virtual void publish() {}
};

/// Throws Exists if the target may not be replaced. `options` outlives the result.
[[nodiscard]] std::unique_ptr<Output> prepare_output(const Path& target, const Format& format,
                                                     const ExportOptions& options);

}  // namespace tstore::formats
