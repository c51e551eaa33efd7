#include "store/disk/folder.hpp"

#include <charconv>

#include "index/checkpoint.hpp"
#include "index/records.hpp"
#include "index/transaction.hpp"
#include "mmap/filesystem.hpp"
#include "mmap/permissions.hpp"
#include "store/disk/lock_table.hpp"
#include "store/disk/patience.hpp"

namespace tstore {
namespace {

// While this file exists the store is being created, and holds nothing.
constexpr std::string_view unfinished_name = "FORMAT.new";

void create_index(const Path& folder, const FormatFile& format) {
  index::Database::create(folder);
  index::Database database(folder, {.sync = true, .store = format.short_id()});
  index::Transaction transaction(database, index::Transaction::Kind::write);
  transaction.put(index::Table::header, index::Header::key, index::encode(index::Header{}));
  transaction.commit();
  take_checkpoint(database, [] {});
}

void refuse_network(const Path& path) {
  if (const auto name = network_filesystem(path)) {
    fail<Unsupported>("it is on {}, where locks and mappings cannot be trusted; write to a local disk", *name);
  }
}

}  // namespace

std::string Folder::file_name(DataFile kind, Id id) {
  return fmt::format("{}.{}", id, kind == DataFile::segment ? "seg" : "npy");
}

Folder Folder::bound_to(FileIdentity index) const {
  Folder bound = *this;
  bound.index_ = index;
  bound.index_path_ = index::Database::file_in(path_);
  return bound;
}

void Folder::check_in_place() const {
  if (index_ && index_ != status_of(index_path_).value_or(FileStatus{}).identity) {
    fail<IoError>("the store at '{}' was moved, removed or replaced while it was open; close it and open it again",
                  path_.native());
  }
}

Path Folder::file(DataFile kind, Id id) const {
  check_in_place();
  return subfolder(kind) / file_name(kind, id);
}

std::vector<Id> Folder::list(DataFile kind) const {
  std::vector<Id> ids;
  for (const std::string& name : list_folder(subfolder(kind))) {
    Id id = 0;
    std::from_chars(name.data(), name.data() + name.size(), id);
    if (name == file_name(kind, id)) ids.push_back(id);
  }
  return ids;
}

File Folder::create_file(DataFile kind, Id id) const {
  Path path = file(kind, id);
  // Git and some archivers drop empty folders.
  if (!status_of(subfolder(kind)) && make_folder(subfolder(kind))) {
    permit_like(subfolder(kind), path_);
    sync_folder(path_);
  }
  return create_like(std::move(path), index::Database::file_in(path_));
}

FormatFile Folder::open(const OpenOptions& options) const {
  const bool may_create = options.mode == Mode::create_if_missing || options.mode == Mode::create_new;
  const Content found = content();
  if (found == Content::other)
    fail<InvalidArgument>("it exists and is not a store; choose a new path or an empty folder");
  if (found == Content::damaged_store) fail<Corrupt>("its FORMAT file is missing; run `tstore repair`");
  if (found == Content::nothing && !may_create) fail<NotFound>("there is no store there");
  const bool created = found == Content::nothing && create(options);
  if (options.mode == Mode::create_new && !created) fail<Exists>("a store is there already");

  const FormatFile format = read_format_file(format_file());
  if (options.sync && *options.sync != format.sync) {
    fail<InvalidArgument>("it was created with sync {}, which cannot change; leave the option out",
                          format.sync ? "on" : "off");
  }
  if (options.mode != Mode::read) check_writable_here();
  return format;
}

Folder::Content Folder::content() const {
  if (status_of(format_file())) return Content::store;
  if (!status_of(path_)) return Content::nothing;
  if (!std::filesystem::is_directory(path_)) return Content::other;
  std::vector<std::string> names = list_folder(path_);
  std::erase(names, "lost+found");
  std::erase(names, locks().filename());
  // In this order, so that a creator's rename of the one to the other cannot hide both.
  if (status_of(path_ / unfinished_name)) return Content::nothing;
  if (status_of(format_file())) return Content::store;
  if (names.empty()) return Content::nothing;
  const Path index = index::Database::file_in(path_);
  return status_of(index) || !index::JournalFolder(index).numbers().empty() ? Content::damaged_store : Content::other;
}

// Built in place, since the folder may be a mount point, and under the commit lock, since creators may race.
bool Folder::create(const OpenOptions& options) const {
  if (!status_of(path_.parent_path())) fail<NotFound>("there is no folder '{}'", path_.parent_path().native());
  refuse_network(status_of(path_) ? path_ : path_.parent_path());
  make_folder(path_);
  static_cast<void>(File::open_or_create(locks()));
  const File lock(locks(), File::Access::write, File::InChild::closed);
  const auto is_ours_or_done = [&] {
    return lock.try_lock(lock_byte::commit, LockKind::exclusive) || status_of(format_file());
  };
  if (!Patience{options.busy_timeout, options.check_interrupt}.wait_until(is_ours_or_done))
    fail<Busy>("another process has not finished creating it, and may be stopped; resume or end it, and try again");
  if (content() != Content::nothing) return false;

  const FormatFile format = FormatFile::for_new_store(options.sync.value_or(true));
  write_format_file(path_ / unfinished_name, format);
  sync_folder(path_);
  create_index(path_, format);
  make_folder(subfolder(DataFile::segment));
  make_folder(subfolder(DataFile::mapped));
  sync_folder(path_);
  sync_name_of_folder(path_);
  rename_path(path_ / unfinished_name, format_file(), Replace::no);
  sync_folder(path_);
  return true;
}

void Folder::make_store(bool sync) const {
  static_cast<void>(File::open_or_create(locks()));
  const FormatFile format = FormatFile::for_new_store(sync);
  write_format_file(format_file(), format);
  index::Database database(path_, {.sync = true, .store = format.short_id()});
  start_journal(database);
}

void Folder::check_writable_here() const { refuse_network(path_); }

}  // namespace tstore
