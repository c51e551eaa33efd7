// Building a file or store under a temporary name, so that its own name shows it whole or not at all.
#pragma once

#include <tstore/store.hpp>

#include "mmap/base/function_ref.hpp"
#include "mmap/file.hpp"

namespace tstore::formats {

/// An unused path, in a new folder beside a target that only this user may enter. Destruction removes that folder.
class StagedPath {
 public:
  /// Throws NotFound if the target's folder is missing.
  explicit StagedPath(const Path& target);
  ~StagedPath();
  StagedPath(const StagedPath&) = delete;
  StagedPath& operator=(const StagedPath&) = delete;

  [[nodiscard]] const Path& path() const { return path_; }
  /// Renames it to the target, durably. With Replace::no, throws Exists if the target has appeared. Otherwise it takes
  /// the permissions of what it replaces. Replace::exchange is for a folder that is not empty.
  void publish(Replace replace) const;

 private:
  void exchange() const;

  Path target_;
  Path path_;
};

/// Runs `change` on the store at `path`, whatever the mode in `options`. A missing store appears only once `change`
/// has returned; if another process creates it first, `change` runs again on that one.
void change_or_create_store(const Path& path, OpenOptions options, FunctionRef<void(const Store&)> change);

}  // namespace tstore::formats
