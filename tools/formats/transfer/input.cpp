#include "tools/formats/transfer/input.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "tools/formats/archive/zip.hpp"
#include "tools/formats/base/packed.hpp"
#include "tools/formats/transfer/registry.hpp"

namespace tstore::formats {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t spool_piece_bytes = 1 << 20;
constexpr int wait_milliseconds = 100;

/// Reads a pipe without ever blocking for long, so that the progress callback can cancel.
class Pipe {
 public:
  Pipe(const Path& given, const ProgressCallback& progress)
      : given_(given),
        progress_(progress),
        descriptor_(is_standard_stream(given) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                              : open(given.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
    if (descriptor_ == -1) fail_system(errno, "open", given.native());
  }
  ~Pipe() { close(descriptor_); }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  /// Returns the part of `into` that it filled, which is all of it unless the pipe has ended.
  Bytes read(MutableBytes into) {
    std::size_t done = 0;
    while (!ended_ && done < into.size()) {
      if (progress_) progress_(0, 0);
      pollfd wanted{.fd = descriptor_, .events = POLLIN};
      if (poll(&wanted, 1, wait_milliseconds) <= 0) continue;
      const ssize_t size = ::read(descriptor_, &into[done], into.size() - done);
      if (size < 0 && errno != EINTR && errno != EAGAIN) fail_system(errno, "read", given_.native());
      ended_ = size == 0;
      if (size > 0) done += size;
    }
    return into.first(done);
  }

 private:
  const Path& given_;
  const ProgressCallback& progress_;
  int descriptor_;
  bool ended_ = false;
};

/// The store's disk must have room for the data anyway, while the folder for temporary files is often in memory.
Path spool_place(const Path& store) {
  const Path place = without_trailing_slash(fs::weakly_canonical(fs::absolute(store)));
  const Path folder = place.parent_path();
  return may_write(folder) || !status_of(folder) ? place : fs::temp_directory_path() / place.filename();
}

}  // namespace

std::string describe_input(const Path& given) {
  return is_standard_stream(given) ? "standard input" : fmt::format("'{}'", given.native());
}

Input::Input(const Path& given, const Path& store, const ImportOptions& options, Naming naming) : path_(given) {
  if (!is_standard_stream(given) && !status_of(given)) fail<NotFound>("there is no such file");
  if (is_standard_stream(given) || fs::is_fifo(given)) {
    spool(given, store, options, naming);
  } else if (fs::is_regular_file(given) || fs::is_directory(given)) {
    format_ = &format_to_read(given, given, options);
  } else {
    fail<Unsupported>("it is a device or socket; pipe its data in, or save it to a file first");
  }
}

void Input::spool(const Path& given, const Path& store, const ImportOptions& options, Naming naming) {
  const auto identify = [&] {
    format_ = &format_to_read(path_, given, options);
    if (format_ == &safetensors_index_format()) fail<Unsupported>("an index finds its shards by its path; give that");
    if (naming == Naming::needed && format_->single_array && !options.name && !given.has_extension()) {
      fail<InvalidArgument>("a pipe gives its array no name; give one with --name");
    }
  };
  Pipe pipe(given, options.progress);
  spool_ = std::make_unique<StagedPath>(spool_place(store));
  path_ = spool_->path();
  const File file(path_, File::Access::create_new);
  if (options.format) identify();

  std::vector<std::byte> buffer(spool_piece_bytes);
  Bytes piece = pipe.read(MutableBytes(buffer).first(magic_bytes));
  if (piece.empty() && !options.format) fail<DamagedFile>("it is empty");
  file.write(0, piece);
  // Mistakes show before the rest is copied, but for a zip archive, whose directory is at its end.
  if (format_ == nullptr && !has_zip_magic(text_of(piece))) identify();
  for (std::uint64_t offset = piece.size(); !(piece = pipe.read(buffer)).empty(); offset += piece.size()) {
    file.write(offset, piece);
  }
  if (format_ == nullptr) identify();
}

}  // namespace tstore::formats
