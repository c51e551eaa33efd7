// Buffers over a mapped file of bare elements.
#include <unistd.h>

#include "buffers/buffer/core.hpp"
#include "buffers/buffer/shared_file.hpp"
#include "buffers/memory/file_mapping.hpp"

namespace tstore {
namespace {

class FileBacking final : public Backing {
 public:
  FileBacking(const Path& path, File::Access access)
      : shared_(absolute_path(path), access),
        writable_(access != File::Access::read),
        // Whoever made the file may not have synced its name, which takes the right to read the folder.
        name_unsynced_(access == File::Access::create_new || ::access(folder().c_str(), R_OK) == 0) {}

  [[nodiscard]] BackingKind kind() const override { return BackingKind::file; }
  [[nodiscard]] Bytes footprint(const View& memory) const override {
    return {memory.data(), std::max<std::size_t>(memory.nbytes(), 1)};
  }

  [[nodiscard]] View grow(const View& kept, std::int64_t size) override {
    const DType dtype = kept.dtype();
    if (size > mapped_->size()) return map(dtype, size, mapped_->size());
    const std::uint64_t kept_bytes = kept.nbytes();
    file().allocate({kept_bytes, buffer_bytes(dtype, size) - kept_bytes});
    return mapped_->slice(0, {.stop = size});
  }

  void flush() override {
    const std::lock_guard lock(sync_mutex_.get());
    sync_elements();
    if (!shared_.has_name() && !scratch_) {
      fail<NotFound>("cannot flush '{}': it has been deleted or replaced; copy the buffer to a new file", name());
    }
    if (!name_unsynced_) return;
    // The folder may have been renamed.
    if (status_of(folder())) sync_folder(folder());
    name_unsynced_ = false;
  }

  [[nodiscard]] bool persistent() const override { return shared_.has_name() && !shared_.marked_for_removal(); }
  void set_persistent(bool persistent) override {
    if (!writable_ && !persistent) fail<ReadOnly>("cannot have '{}' removed: it was opened for reading", name());
    shared_.set_persistent(persistent);
    scratch_ = !persistent;
  }

  [[nodiscard]] std::int64_t stored_size(DType dtype) const {
    const std::uint64_t bytes = file().status().size;
    if (bytes % item_size(dtype) != 0) {
      fail<Corrupt>("cannot open '{}' as {}: its {} bytes are not a whole number of {}-byte elements", name(),
                    to_string(dtype), bytes, item_size(dtype));
    }
    return static_cast<std::int64_t>(bytes / item_size(dtype));
  }

  /// Gives the file room for `size` elements, and maps them. The mapping reaches further, in proportion to the last
  /// one's `mapped_size`, but the file holds nothing but the elements.
  [[nodiscard]] View map(DType dtype, std::int64_t size, std::int64_t mapped_size = 0) {
    const std::uint64_t bytes = buffer_bytes(dtype, size);
    const View mapped = take_with_spare(mapped_size, size, [&](std::int64_t room) {
      const auto access = writable_ ? Mapping::Access::write : Mapping::Access::read;
      auto mapping = map_or_no_space(file(), buffer_bytes(dtype, room), access);
      const std::byte* data = mapping->data();
      return View({.data = data, .dtype = dtype, .shape = {room}, .writable = writable_, .owner = std::move(mapping)});
    });
    // From the start, since a file that others made may have holes.
    if (writable_) file().allocate({0, bytes});
    mapped_ = mapped;
    return mapped.slice(0, {.stop = size});
  }

 private:
  [[nodiscard]] const File& file() const { return shared_.file(); }
  [[nodiscard]] const std::string& name() const { return file().path().native(); }
  [[nodiscard]] Path folder() const { return file().path().parent_path(); }

  /// The kernel reports a failed write once, and then calls its pages clean.
  void sync_elements() {
    if (sync_failed_) {
      fail<IoError>("cannot flush '{}': an earlier flush failed, so writes may be lost; copy the buffer to a new file",
                    name());
    }
    try {
      file().sync();
    } catch (const Error&) {
      sync_failed_ = true;
      throw;
    }
  }

  /// The file must be found again after the working directory changes.
  static Path absolute_path(const Path& path) {
    std::error_code error;
    Path absolute = std::filesystem::absolute(path, error);
    if (error) fail_system(error.value(), "open", path.native());
    return absolute;
  }

  const SharedFile shared_;
  const bool writable_;
  std::optional<View> mapped_;
  /// Whether this buffer has asked for the removal, and so does not mind if the name has gone.
  std::atomic<bool> scratch_ = false;
  PerProcess<std::mutex> sync_mutex_;
  bool name_unsynced_;
  bool sync_failed_ = false;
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
