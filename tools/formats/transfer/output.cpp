#include "tools/formats/transfer/output.hpp"

#include <poll.h>
#include <unistd.h>

#include <cstdio>

#include "tools/formats/transfer/registry.hpp"
#include "tools/formats/transfer/staging.hpp"

namespace tstore::formats {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t early_sync_bytes = 8 << 20;
constexpr int output_wait_milliseconds = 100;

class StandardOutput final : public Output {
 public:
  StandardOutput(const Format& format, const ExportOptions& options) : format_(format), progress_(options.progress) {
    if (format.stream == nullptr) {
      fail<Unsupported>("{} cannot be written front to back; export it to a file", format.name);
    }
    if (!options.format && isatty(STDOUT_FILENO) != 0) {
      fail<InvalidArgument>("it is a terminal, and npy is binary; redirect it, or use --format csv");
    }
  }

  std::unique_ptr<Writer> open(const Contents& contents) override {
    std::fflush(stdout);
    return format_.stream([this](Bytes bytes) { write(bytes); }, contents);
  }

 private:
  void write(Bytes bytes) const {
    while (!bytes.empty()) {
      const ssize_t size = ::write(STDOUT_FILENO, bytes.data(), bytes.size());
      if (size >= 0) {
        bytes = bytes.subspan(size);
      } else if (errno == EAGAIN) {
        pollfd wanted{.fd = STDOUT_FILENO, .events = POLLOUT};
        poll(&wanted, 1, output_wait_milliseconds);
      } else if (errno == EPIPE) {
        throw ClosedPipe();
      } else if (errno != EINTR) {
        fail_system(errno, "write", "standard output");
      }
      // A signal cuts a write short, and may be a request to stop.
      if (!bytes.empty() && progress_) progress_(0, 0);
    }
  }

  const Format& format_;
  const ProgressCallback& progress_;
};

/// What `path` links to, if it exists.
Path resolved(const Path& path) { return status_of(path) ? fs::canonical(path) : path; }

class FileOutput final : public Output {
 public:
  FileOutput(const Path& target, const Format& format, bool force)
      : target_(checked(target, force)), staged_(target_), format_(format), force_(force) {}

  std::unique_ptr<Writer> open(const Contents& contents) override {
    if (format_.create != nullptr) return format_.create(staged_.path(), contents);
    file_.emplace(staged_.path(), File::Access::create_new);
    auto writer = format_.stream([this](Bytes bytes) { append(bytes); }, contents);
    check_room_for_text(contents.members.front());
    return writer;
  }

  void sync() override {
    if (file_) file_->sync();
  }

  void publish() override { staged_.publish(force_ ? Replace::yes : Replace::no); }

 private:
  static Path checked(const Path& target, bool force) {
    if (!target.has_filename()) fail<InvalidArgument>("that is not a file name");
    if (!status_of(target)) return target;
    if (!fs::is_regular_file(target)) fail<Exists>("it exists and is not a regular file; to write to a pipe, use '-'");
    if (!force) fail<Exists>("it exists; use --force to replace it");
    return resolved(target);
  }

  /// Its size is not known beforehand, but each number takes a digit and a separator.
  void check_room_for_text(const Member& member) const {
    const std::uint64_t least = 2 * static_cast<std::uint64_t>(element_count(outer_shape(member.shape)));
    std::error_code unknown;
    const fs::space_info disk = fs::space(staged_.path(), unknown);
    if (unknown || disk.capacity == 0 || least <= disk.available) return;
    fail<NoSpace>("it would take at least {} bytes, and the disk has {} free", least, disk.available);
  }

  void append(Bytes bytes) {
    file_->write(size_, bytes);
    size_ += bytes.size();
    if (size_ - syncing_ < early_sync_bytes) return;
    file_->start_sync({syncing_, size_ - syncing_});
    syncing_ = size_;
  }

  Path target_;
  StagedPath staged_;
  const Format& format_;
  bool force_;
  /// Set for a format that only streams.
  std::optional<File> file_;
  std::uint64_t size_ = 0;
  std::uint64_t syncing_ = 0;
};

class FolderOutput final : public Output {
 public:
  FolderOutput(const Path& target, const Format& format, bool force)
      : target_(resolved(without_trailing_slash(target))), staged_(target_), format_(format), force_(force) {
    std::ignore = replaces();
  }

  std::unique_ptr<Writer> open(const Contents& contents) override { return format_.create(staged_.path(), contents); }

  void publish() override { staged_.publish(replaces() ? Replace::exchange : Replace::no); }

 private:
  /// Whether something is at the target. Throws unless it may be deleted.
  [[nodiscard]] bool replaces() const {
    if (!status_of(target_)) return false;
    if (!fs::is_directory(target_) || !format_.has_files(target_)) {
      fail<Exists>("it exists and is not a {} folder, so not even --force replaces it", format_.name);
    }
    if (!force_) fail<Exists>("it exists; use --force to replace it");
    for (const auto& entry : fs::recursive_directory_iterator(target_, fs::directory_options::skip_permission_denied)) {
      if (entry.path().filename() != "index.mdb" || entry.is_directory()) continue;
      fail<Exists>("replacing it would delete the store at '{}'", entry.path().parent_path().native());
    }
    return true;
  }

  Path target_;
  StagedPath staged_;
  const Format& format_;
  bool force_;
};

}  // namespace

std::unique_ptr<Output> prepare_output(const Path& target, const Format& format, const ExportOptions& options) {
  if (target.empty()) fail<InvalidArgument>("that is not a file name");
  if (is_standard_stream(target)) return std::make_unique<StandardOutput>(format, options);
  if (format.has_files != nullptr) return std::make_unique<FolderOutput>(target, format, options.force);
  return std::make_unique<FileOutput>(target, format, options.force);
}

}  // namespace tstore::formats
