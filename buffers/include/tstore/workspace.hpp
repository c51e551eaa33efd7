// A reusable arena for temporary buffers.
#pragma once

#include <tstore/buffer.hpp>
#include <tstore/memory.hpp>

namespace tstore {

class Arena;

struct WorkspaceOptions {
  /// For dumps and messages.
  std::string name = "workspace";
  /// If set, the memory is nameless files in this folder: it may exceed RAM, and vanishes with the process.
  std::optional<std::filesystem::path> folder = std::nullopt;
  /// The most bytes that it takes from the system. All of them can be used, but for the rest of each page that holds
  /// part of a buffer.
  std::optional<std::size_t> limit = std::nullopt;
  /// The bytes that it takes at once, in one region.
  std::size_t initial_size = 0;
};

/// Memory that scopes take their buffers from and give back. It grows as needed, and keeps what it has grown to.
///
/// Cheap to copy, and alive while a scope, or the memory of one of its buffers, is. Threads may share it. A forked
/// child allocates from memory of its own, and with a `folder` finds the buffers that it inherited out of scope.
class Workspace {
 public:
  /// One cycle of use. Scopes of a workspace may nest or overlap, on any threads.
  class Scope {
   public:
    explicit Scope(const Workspace& workspace);
    /// Its buffers then throw Expired, and their memory is free for reuse, or will be once no View of it is left.
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

    /// 1 for a workspace's first scope, and one more for each that follows.
    [[nodiscard]] std::uint64_t generation() const;
    /// Zeros, aligned to 256 bytes. A buffer that is dropped early frees its memory early. Threads may
    /// call this together. Throws NoSpace at the limit or when memory or the disk is full, and the folder's errors.
    [[nodiscard]] Buffer allocate(DType dtype, std::int64_t size) const;

   private:
    struct Members;
    std::unique_ptr<Members> members_;
  };

  /// Takes no memory but `initial_size`. Throws InvalidArgument if that is over the limit, and what allocate() does.
  explicit Workspace(const WorkspaceOptions& options = {});
  // With no move, a Workspace is never empty.
  Workspace(const Workspace&) = default;
  Workspace& operator=(const Workspace&) = default;
  bool operator==(const Workspace&) const = default;

  /// That of the newest scope, or 0 before the first.
  [[nodiscard]] std::uint64_t generation() const;
  /// The bytes that it has taken from the system.
  [[nodiscard]] std::size_t reserved_bytes() const;
  /// Bytes in use, their peak, and fragmentation.
  [[nodiscard]] AllocatorStats stats() const;
  /// The same, with the bytes and chunks of each bin and a list of all chunks.
  [[nodiscard]] MemoryDump dump() const;
  /// Gives the system every region that no buffer uses.
  void trim() const;

 private:
  friend class Buffer;
  explicit Workspace(std::shared_ptr<Arena> arena) : arena_(std::move(arena)) {}

  std::shared_ptr<Arena> arena_;
};

}  // namespace tstore
