// Running the real programs in a scratch folder.
#pragma once

#include <sys/types.h>

#include "tests/formats/files.hpp"

namespace tstore::testing {

struct Outcome {
  /// The exit code, or minus the signal that ended the process.
  int code;
  std::string out;
  std::string err;
};

/// The programs run in `folder`, so "store" names the fixture's store.
struct ProgramFixture : FilesFixture {
  const char* program = TSTORE_PROGRAM;
  /// No file of the program's may grow past this, as on a full disk.
  std::optional<std::uint64_t> file_size_limit;
  /// Runs in the new process before the program does, to change its streams or signals.
  std::function<void()> prepare;

  [[nodiscard]] pid_t start(const Names& words) const;
  [[nodiscard]] Outcome finish(pid_t process) const;
  [[nodiscard]] Outcome run(const Names& words) const { return finish(start(words)); }

  /// Checks that it succeeds with nothing on standard error, and returns its standard output.
  std::string ok(const Names& words) const;
  /// Checks that it ends with `code` and a message that holds `part`, and changes neither the store nor the folder.
  void fails(int code, std::string_view part, const Names& words) const;

 private:
  ScratchFolder output_;
};

}  // namespace tstore::testing
