#include <tstore/workspace.hpp>

#include "buffers/buffer/core.hpp"
#include "buffers/memory/allocator.hpp"
#include "mmap/base/fail.hpp"
#include "mmap/base/fork.hpp"

namespace tstore {

/// What the copies of a Workspace share.
class Arena : public std::enable_shared_from_this<Arena> {
 public:
  explicit Arena(const WorkspaceOptions& options)
      : in_files(options.folder.has_value()),
        source_(options.folder ? file_regions(*options.folder) : anonymous_regions()),
        options_{.name = options.name, .garbage_collection = true, .thrifty = true, .poison = true} {
    options_.limit = options.limit.value_or(options_.limit);
    if (options.initial_size > options_.limit) {
      fail<InvalidArgument>("'{}' cannot start with {} bytes: its limit is {}", options.name, options.initial_size,
                            options_.limit);
    }
    if (options.initial_size > 0) allocator().reserve(options.initial_size);
  }

  /// A forked child that used its parent's allocator would hand out the same bytes of a shared file.
  [[nodiscard]] BestFitAllocator& allocator() const {
    Local& local = local_.get();
    std::call_once(local.made, [&] { local.allocator.emplace(source_, options_); });
    return *local.allocator;
  }

  /// Zeros. The block is freed with the last copy of the view.
  [[nodiscard]] View allocate(DType dtype, std::int64_t size) const {
    const auto lease = std::make_shared<Lease>(shared_from_this(), buffer_bytes(dtype, size));
    return View(View::Memory{.data = lease->data(), .dtype = dtype, .shape = {size}, .writable = true, .owner = lease});
  }

  const bool in_files;
  std::atomic<std::uint64_t> generation = 0;

 private:
  class Lease {
   public:
    // An empty buffer has an address too.
    Lease(std::shared_ptr<const Arena> arena, std::size_t bytes)
        : arena_(std::move(arena)), block_(arena_->allocator().allocate(std::max<std::size_t>(bytes, 1))) {
      // Clearing fresh memory too would write all of a file that may be larger than RAM.
      std::memset(block_->data, 0, std::min(bytes, block_->recycled_size));
    }
    ~Lease() {
      if (epoch_ == fork_epoch()) arena_->allocator().free(block_);
    }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    [[nodiscard]] std::byte* data() const { return block_->data; }

   private:
    std::shared_ptr<const Arena> arena_;
    const BestFitAllocator::Block* block_;
    std::uint64_t epoch_ = fork_epoch();
  };
  struct Local {
    std::once_flag made;
    std::optional<BestFitAllocator> allocator;
  };

  RegionSource source_;
  AllocatorOptions options_;
  PerProcess<Local> local_;
};

namespace {

/// The buffers of one scope share it.
class ScopeBacking final : public Backing {
 public:
  explicit ScopeBacking(std::shared_ptr<Arena> arena) : arena_(std::move(arena)), generation_(++arena_->generation) {}

  [[nodiscard]] const std::shared_ptr<Arena>& arena() const { return arena_; }
  [[nodiscard]] BackingKind kind() const override { return BackingKind::workspace; }
  [[nodiscard]] std::uint64_t generation() const override { return generation_; }
  [[nodiscard]] bool survives_fork() const override { return !arena_->in_files; }
  [[nodiscard]] View grow(const View& kept, std::int64_t size) override {
    return move_into(arena_->allocate(kept.dtype(), size), kept);
  }

 private:
  std::shared_ptr<Arena> arena_;
  std::uint64_t generation_;
};

}  // namespace

struct Workspace::Scope::Members {
  void add(const Buffer& buffer) {
    const std::lock_guard guard(mutex);
    // A long scope of short-lived buffers must not grow without bound.
    if (buffers.size() == buffers.capacity()) {
      std::erase_if(buffers, [](const auto& core) { return core.expired(); });
      buffers.reserve(2 * buffers.size());
    }
    buffers.push_back(BufferCore::watch(buffer));
  }

  std::shared_ptr<ScopeBacking> backing;
  std::mutex mutex;
  std::vector<std::weak_ptr<BufferCore>> buffers;
};

Workspace::Scope::Scope(const Workspace& workspace) : members_(std::make_unique<Members>()) {
  members_->backing = std::make_shared<ScopeBacking>(workspace.arena_);
}

Workspace::Scope::~Scope() {
  for (const auto& watched : members_->buffers) {
    if (const auto core = watched.lock()) core->expire();
  }
}

std::uint64_t Workspace::Scope::generation() const { return members_->backing->generation(); }

Buffer Workspace::Scope::allocate(DType dtype, std::int64_t size) const {
  Buffer buffer = BufferCore::make(members_->backing, members_->backing->arena()->allocate(dtype, size));
  members_->add(buffer);
  return buffer;
}

Workspace::Workspace(const WorkspaceOptions& options) : arena_(std::make_shared<Arena>(options)) {}

std::uint64_t Workspace::generation() const { return arena_->generation; }
std::size_t Workspace::reserved_bytes() const { return arena_->allocator().pool_bytes(); }
AllocatorStats Workspace::stats() const { return arena_->allocator().stats(); }
MemoryDump Workspace::dump() const { return arena_->allocator().dump(); }
void Workspace::trim() const { arena_->allocator().release_free_regions(); }

std::optional<Workspace> Buffer::workspace() const {
  const std::shared_ptr<Backing> backing = BufferCore::of(*this).backing("find the workspace of");
  if (!attached()) return std::nullopt;
  return Workspace(static_cast<const ScopeBacking&>(*backing).arena());
}

}  // namespace tstore
