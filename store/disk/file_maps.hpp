// The segments and mapped tensors that this process keeps mapped.
#pragma once

#include <mutex>
#include <unordered_map>

#include "mmap/base/function_ref.hpp"
#include "mmap/mapping.hpp"
#include "store/disk/folder.hpp"

namespace tstore {

/// A bounded cache of mappings. It holds no locks, and at most one descriptor. Thread-safe.
class FileMaps {
 public:
  explicit FileMaps(const Folder& folder);

  struct Mapped {
    /// Null if there is no such file.
    std::shared_ptr<const Mapping> mapping;
    /// How much of it is safe to touch. Less than was asked for only if the file is that short.
    std::uint64_t size = 0;
  };
  [[nodiscard]] Mapped get(DataFile kind, Id id, std::uint64_t size, Mapping::Access access = Mapping::Access::read);

  /// Opens a file so that a mapping of it shows what anyone later stores in it.
  [[nodiscard]] File open(DataFile kind, Id id, Mapping::Access access) const;
  /// Whether a segment is mapped, or can be without pushing others out of a limited address space.
  [[nodiscard]] bool has_room_for(Id segment);
  /// Syncs a file that this process has mapped for writing, or else returns false. Throws if writing it back has failed
  /// since it was mapped, whoever else was told.
  bool sync_if_mapped(Id id);
  [[nodiscard]] bool on_overlay() const { return on_overlay_; }

  /// Keeps one open file of a mapped tensor, which has no lock, until it is taken or forgotten.
  struct Open {
    File file;
    /// The commit of the index in which the tensor was last seen to be writable, or 0.
    std::uint64_t writable_at = 0;
  };
  void keep_open(Id id, Open open);
  [[nodiscard]] std::optional<Open> take_open(Id id);

  /// A removed file keeps its disk space while it is mapped.
  void forget(Id id);
  void forget_if(FunctionRef<bool(DataFile, Id)> is_gone);
  /// Makes the next use of each file look at it again, in case something outside tstore has cut or removed it.
  void recheck_on_next_use();

 private:
  struct Entry {
    Mapped mapped;
    DataFile kind;
    Mapping::Access access;
    FileIdentity identity;
    std::uint64_t last_use;
  };
  [[nodiscard]] Mapped refresh(DataFile kind, Id id, Mapping::Access access);

  [[nodiscard]] std::uint64_t mapped_bytes() const;
  void make_room_for(std::uint64_t bytes);

  const Folder& folder_;
  const bool on_overlay_;
  /// This cache's share of a limited address space.
  const std::optional<std::uint64_t> max_bytes_;
  std::mutex mutex_;
  std::unordered_map<Id, Entry> entries_;
  std::uint64_t uses_ = 0;
  Id open_id_ = 0;
  std::optional<Open> open_file_;
};

}  // namespace tstore
