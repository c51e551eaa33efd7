// A store's folder: its files' names, and how it comes to be.
#pragma once

#include <tstore/options.hpp>

#include "store/disk/format_file.hpp"
#include "store/schema/id.hpp"

namespace tstore {

/// The kinds of file that hold elements.
enum class DataFile { segment, mapped };

class Folder {
 public:
  explicit Folder(Path path) : path_(std::move(path)) {}

  /// The same folder, which from now on refuses to name data files unless `index` is still the index in it. Otherwise
  /// a process could write to, or sweep, another store that has been put at the same path.
  [[nodiscard]] Folder bound_to(FileIdentity index) const;
  /// Throws IoError if the folder is bound, and its store has been moved or replaced.
  void check_in_place() const;

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] Path format_file() const { return path_ / "FORMAT"; }
  /// What a repair has set aside.
  [[nodiscard]] Path lost() const { return path_ / "lost"; }
  /// What the store has pushed and pulled.
  [[nodiscard]] Path remotes() const { return path_ / "remotes"; }
  [[nodiscard]] Path locks() const { return path_ / "locks"; }
  [[nodiscard]] Path subfolder(DataFile kind) const { return path_ / (kind == DataFile::segment ? "data" : "mapped"); }
  [[nodiscard]] static std::string file_name(DataFile kind, Id id);
  [[nodiscard]] Path file(DataFile kind, Id id) const;
  /// The IDs of the files of one kind. Files with other names are not ours, and are left out.
  [[nodiscard]] std::vector<Id> list(DataFile kind) const;
  /// Whoever can use the index can use the file, and nobody else.
  [[nodiscard]] File create_file(DataFile kind, Id id) const;

  /// Creates the store if the mode asks for it, then reads FORMAT. Throws as Store::open does.
  [[nodiscard]] FormatFile open(const OpenOptions& options) const;
  /// Completes a folder that has an index and data but is not yet in use, as a store of its own.
  void make_store(bool sync) const;
  /// Throws Unsupported on a network filesystem.
  void check_writable_here() const;

 private:
  enum class Content { nothing, store, damaged_store, other };
  [[nodiscard]] Content content() const;
  /// Returns false if another process was first.
  [[nodiscard]] bool create(const OpenOptions& options) const;

  Path path_;
  std::optional<FileIdentity> index_;
  Path index_path_;
};

}  // namespace tstore
