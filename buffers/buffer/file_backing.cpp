// Buffers over a mapped file of bare elements.
#include "buffers/buffer/core.hpp"
#include "mmap/base/fork.hpp"
#include "mmap/base/log.hpp"
#include "mmap/mapping.hpp"

namespace tstore {
namespace {

class FileBacking final : public Backing {
 public:
  FileBacking(const Path& path, File::Access access)
      : file_(absolute_path(path), access),
        writable_(access != File::Access::read),
        name_unsynced_(access == File::Access::create_new) {}

  ~FileBacking() override {
    if (remover_epoch_ != fork_epoch()) return;
    try {
      // Someone may have put another file under the name.
      const auto named = status_of(file_.path());
      if (named && named->identity == file_.status().identity) remove_file(file_.path());
    } catch (const std::exception& error) {
      log(LogLevel::warn, "{}", error.what());
    }
  }

  [[nodiscard]] BackingKind kind() const override { return BackingKind::file; }
  [[nodiscard]] View grow(const View& kept, std::int64_t size) override { return map(kept.dtype(), size); }

  void flush() override {
    file_.sync();
    if (!name_unsynced_) return;
    sync_folder(file_.path().parent_path());
    name_unsynced_ = false;
  }

  [[nodiscard]] bool persistent() const override { return remover_epoch_ == nobody; }
  void set_persistent(bool persistent) override {
    if (!writable_ && !persistent) {
      fail<ReadOnly>("cannot have '{}' removed: it was opened for reading", file_.path().native());
    }
    remover_epoch_ = persistent ? nobody : fork_epoch();
  }

  [[nodiscard]] std::int64_t stored_size(DType dtype) const {
    const std::uint64_t bytes = file_.status().size;
    if (bytes % item_size(dtype) != 0) {
      fail<Corrupt>("cannot open '{}' as {}: its {} bytes are not a whole number of {}-byte elements",
                    file_.path().native(), to_string(dtype), bytes, item_size(dtype));
    }
    return static_cast<std::int64_t>(bytes / item_size(dtype));
  }

  [[nodiscard]] View map(DType dtype, std::int64_t size) const {
    const std::uint64_t bytes = buffer_bytes(dtype, size);
    // From the start, since a file that others made may have holes.
    if (writable_) file_.allocate({0, bytes});
    const auto access = writable_ ? Mapping::Access::write : Mapping::Access::read;
    auto mapping = std::make_shared<const Mapping>(file_, bytes, access);
    return View(View::Memory{
        .data = mapping->data(), .dtype = dtype, .shape = {size}, .writable = writable_, .owner = std::move(mapping)});
  }

 private:
  static constexpr std::uint64_t nobody = ~std::uint64_t{0};

  /// The file must be found again after the working directory changes.
  static Path absolute_path(const Path& path) {
    std::error_code error;
    Path absolute = std::filesystem::absolute(path, error);
    if (error) fail_system(error.value(), "open", path.native());
    return absolute;
  }

  const File file_;
  const bool writable_;
  std::atomic<bool> name_unsynced_;
  /// The process that asked for the removal, so that a forked child does not take the file from it.
  std::atomic<std::uint64_t> remover_epoch_ = nobody;
};

}  // namespace

Buffer Buffer::create_file(const std::filesystem::path& path, DType dtype, std::int64_t size) {
  const auto backing = std::make_shared<FileBacking>(path, File::Access::create_new);
  backing->set_persistent(false);  // A failure leaves no file behind.
  Buffer buffer = BufferCore::make(backing, backing->map(dtype, size));
  backing->set_persistent(true);
  return buffer;
}

Buffer Buffer::open_file(const std::filesystem::path& path, DType dtype, Access access) {
  std::error_code left_to_open;
  const auto status = std::filesystem::status(path, left_to_open);
  if (exists(status) && !is_regular_file(status)) {
    fail<InvalidArgument>("cannot open '{}' as a buffer: it is not a regular file", path.native());
  }
  const auto backing =
      std::make_shared<FileBacking>(path, access == Access::write ? File::Access::write : File::Access::read);
  return BufferCore::make(backing, backing->map(dtype, backing->stored_size(dtype)));
}

}  // namespace tstore
