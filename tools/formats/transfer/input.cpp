#include "tools/formats/transfer/input.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "mmap/local_path.hpp"
#include "tools/formats/archive/zip.hpp"
#include "tools/formats/base/packed.hpp"
#include "tools/formats/transfer/registry.hpp"
#include "tools/formats/transfer/unpacking.hpp"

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

bool starts_as(const Path& path, bool (*has_magic)(std::string_view)) {
  if (fs::is_directory(path)) return false;
  const File file = open_input(path);
  return has_magic(read_text(file, 0, std::min(file.status().size, magic_bytes)));
}

bool is_gzipped(const Path& path, const Path& given, const ImportOptions& options) {
  // Raw elements may spell any magic.
  const bool may_be_raw = options.format ? options.format == raw_format().name
                                         : given.extension() == ".raw" || (options.dtype && options.shape);
  return (given.extension() == ".gz" || !may_be_raw) && starts_as(path, has_gzip_magic);
}

void check_spooled(const Format& format, const Path& given, const ImportOptions& options, Input::Naming naming) {
  if (&format == &safetensors_index_format()) fail<Unsupported>("an index finds its shards by its path; give that");
  const bool is_pipe = is_standard_stream(given) || fs::is_fifo(given);
  if (naming == Input::Naming::needed && is_pipe && format.single_array && !options.name && !given.has_extension())
    fail<InvalidArgument>("a pipe gives its array no name; give one with --name");
}

}  // namespace

std::string describe_input(const Path& given) {
  return is_standard_stream(given) ? "standard input" : fmt::format("'{}'", given.native());
}

Input::Input(const Path& given, const Path& store, const ImportOptions& options, Naming naming) : path_(given) {
  check_not_url(given);
  if (!is_standard_stream(given) && !status_of(given)) fail<NotFound>("there is no such file");
  if (is_standard_stream(given) || fs::is_fifo(given)) {
    spool(given, store, options, naming);
  } else if (!fs::is_regular_file(given) && !fs::is_directory(given)) {
    fail<Unsupported>("it is a device or socket; pipe its data in, or save it to a file first");
  }
  identify(given, store, options);
  if (spool_) check_spooled(*format_, given, options, naming);
}

const Path& Input::make_room(const Path& store) {
  packed_ = std::exchange(spool_, std::make_unique<StagedPath>(spool_place(store)));
  return spool_->path();
}

void Input::identify(const Path& given, const Path& store, const ImportOptions& options) {
  Path name = without_trailing_slash(fs::absolute(given).lexically_normal());
  if (!fs::is_directory(path_) && is_gzipped(path_, given, options)) {
    unpack_gzip(path_, make_room(store), options.progress);
    path_ = spool_->path();
    if (name.extension() == ".gz") name.replace_extension();
  }
  format_ = &format_to_read(path_, name, options);
  if (format_->has_files != nullptr && format_->has_entries != nullptr && starts_as(path_, has_zip_magic)) {
    path_ = unpack_zip(path_, make_room(store), options.progress);
    if (name.extension() == ".zip" && name.stem().has_extension()) name.replace_extension();
  }
  packed_.reset();
  stem_ = name.stem();
}

void Input::spool(const Path& given, const Path& store, const ImportOptions& options, Naming naming) {
  const auto check = [&] { check_spooled(format_to_read(path_, given, options), given, options, naming); };
  Pipe pipe(given, options.progress);
  path_ = make_room(store);
  const File file(path_, File::Access::create_new);
  if (options.format) check();

  std::vector<std::byte> buffer(spool_piece_bytes);
  Bytes piece = pipe.read(MutableBytes(buffer).first(magic_bytes));
  if (piece.empty() && !options.format) fail<DamagedFile>("it is empty");
  file.write(0, piece);
  // Mistakes show before the rest is copied, unless that has to be unpacked first.
  if (!has_zip_magic(text_of(piece)) && !has_gzip_magic(text_of(piece))) check();
  for (std::uint64_t offset = piece.size(); !(piece = pipe.read(buffer)).empty(); offset += piece.size()) {
    file.write(offset, piece);
  }
}

}  // namespace tstore::formats
