// Whether a file is kept, as all the buffers that have it open agree.
#pragma once

#include "mmap/base/fork.hpp"
#include "mmap/file.hpp"

namespace tstore {

/// One opening of a file. Those of one process share its persistence, and the last of them removes a file that is not
/// persistent, unless another process has it open. Thread-safe.
class SharedFile {
 public:
  SharedFile(Path path, File::Access access);
  ~SharedFile();
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;

  [[nodiscard]] const File& file() const { return file_; }
  /// Whether any process means to remove it.
  [[nodiscard]] bool marked_for_removal() const;
  /// False once someone has deleted or replaced it.
  [[nodiscard]] bool has_name() const;
  /// Throws Busy if another process's word would stand against it, and Unsupported in a child that inherited this.
  void set_persistent(bool persistent) const;

 private:
  void hold(std::uint64_t byte) const;
  [[nodiscard]] bool held_elsewhere(std::uint64_t byte) const;

  const File file_;
  const FileIdentity identity_;
  const std::uint64_t epoch_ = fork_epoch();
};

}  // namespace tstore
