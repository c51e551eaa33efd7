#include "buffers/buffer/shared_file.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <map>

#include "mmap/base/fail.hpp"
#include "mmap/base/log.hpp"

namespace tstore {
namespace {

// Processes tell each other by shared locks, which end if they are killed. These bytes lie beyond any file.
constexpr std::uint64_t open_byte = std::uint64_t{1} << 62;
constexpr std::uint64_t removal_byte = open_byte + 2;

struct Openings {
  std::vector<const SharedFile*> all;
  /// The name to remove, if the file is not persistent.
  std::optional<Path> doomed;
};

struct OpenFiles {
  using Key = std::pair<std::uint64_t, std::uint64_t>;
  static Key key(FileIdentity identity) { return {identity.device, identity.inode}; }

  std::mutex mutex;
  std::map<Key, Openings> openings;
};

}  // namespace

SharedFile::SharedFile(Path path, File::Access access)
    : file_(std::move(path), access), identity_(file_.status().identity) {
  auto& files = process_wide<OpenFiles>();
  const std::lock_guard lock(files.mutex);
  Openings& openings = files.openings[OpenFiles::key(identity_)];
  hold(open_byte);
  if (openings.doomed) hold(removal_byte);
  openings.all.push_back(this);
}

SharedFile::~SharedFile() {
  if (epoch_ != fork_epoch()) return;
  auto& files = process_wide<OpenFiles>();
  const std::lock_guard lock(files.mutex);
  // A mapping or a forked child would keep the locks after the descriptor is closed.
  file_.unlock(open_byte);
  file_.unlock(removal_byte);
  const auto found = files.openings.find(OpenFiles::key(identity_));
  std::erase(found->second.all, this);
  if (!found->second.all.empty()) return;
  const std::optional<Path> doomed = std::move(files.openings.extract(found).mapped().doomed);
  try {
    if (!doomed || held_elsewhere(open_byte)) return;
    // Someone may have put another file under the name.
    const auto named = status_of(*doomed);
    if (named && named->identity == identity_) remove_file(*doomed);
  } catch (const std::exception& error) {
    log(LogLevel::warn, "{}", error.what());
  }
}

bool SharedFile::marked_for_removal() const {
  if (epoch_ != fork_epoch()) {
    // An inherited descriptor shares the parent's locks, and so does not see them.
    const auto named = status_of(file_.path());
    return named && named->identity == identity_ && SharedFile(file_.path(), File::Access::read).marked_for_removal();
  }
  auto& files = process_wide<OpenFiles>();
  const std::lock_guard lock(files.mutex);
  return files.openings.at(OpenFiles::key(identity_)).doomed || held_elsewhere(removal_byte);
}

bool SharedFile::has_name() const {
  struct stat status {};
  if (fstat(file_.descriptor(), &status) != 0) fail_system(errno, "examine", file_.path().native());
  return status.st_nlink > 0;
}

void SharedFile::set_persistent(bool persistent) const {
  const std::string& name = file_.path().native();
  if (epoch_ != fork_epoch()) {
    fail<Unsupported>("cannot change the persistence of '{}' through a buffer from the parent process; open it again",
                      name);
  }
  if (persistent && !has_name()) fail<NotFound>("cannot keep '{}': it has been deleted or replaced", name);
  auto& files = process_wide<OpenFiles>();
  const std::lock_guard lock(files.mutex);
  Openings& openings = files.openings.at(OpenFiles::key(identity_));
  if (!persistent) {
    openings.doomed = file_.path();
    for (const SharedFile* opening : openings.all) opening->hold(removal_byte);
    return;
  }
  openings.doomed.reset();
  for (const SharedFile* opening : openings.all) opening->file_.unlock(removal_byte);
  if (held_elsewhere(removal_byte)) {
    fail<Busy>("cannot keep '{}': another process has it open and will remove it; copy it", name);
  }
}

// A filesystem with no locks, or a program that has locked all of the file, must not make the buffer unusable.

void SharedFile::hold(std::uint64_t byte) const {
  try {
    static_cast<void>(file_.try_lock(byte, LockKind::shared));
  } catch (const IoError& error) {
    log(LogLevel::debug, "{}", error.what());
  }
}

bool SharedFile::held_elsewhere(std::uint64_t byte) const {
  try {
    const auto lock = file_.find_lock({byte, 2});
    return lock && lock->size == 1;
  } catch (const IoError&) {
    return false;
  }
}

}  // namespace tstore
