// A repair deletes nothing, and has one switch, so it can be killed at any step and run again:
//
// 1. If the index is sound, verify the data, mend the journal, and stop.
// 2. Shut writers out.
// 3. Build a new index beside the old, and verify the data under it.
// 4. Link the old index, the journal and each file that holds anything unexplained into lost/. The first write after a
//    repair sweeps, and would remove those.
// 5. Rename the new index into place.
// 6. Start a new journal.
#include "store/recovery/repair.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "mmap/base/machine.hpp"
#include "mmap/permissions.hpp"
#include "store/generations/index_write.hpp"
#include "store/maintenance/checkpoints.hpp"
#include "store/maintenance/verify.hpp"
#include "store/recovery/rebuilt_store.hpp"

namespace tstore {
namespace {

namespace fs = std::filesystem;

/// Null unless the index is sound.
std::unique_ptr<Connection> open_if_sound(const Folder& folder, const FormatFile& format,
                                          const RepairOptions& options) try {
  auto connection = std::make_unique<Connection>(
      SharedStore::open(folder, format), OpenOptions{.cache_bytes = 0, .check_interrupt = options.check_interrupt});
  return is_index_sound(*connection) ? std::move(connection) : nullptr;
} catch (const Corrupt&) {
  return nullptr;
}

/// Any file that has the permissions which the index should.
Path permission_model(const Folder& folder) {
  for (const Path& file : {index::Database::file_in(folder.path()), folder.locks(), folder.format_file()}) {
    if (status_of(file)) return file;
  }
  const index::JournalFolder journal(index::Database::file_in(folder.path()));
  return journal.path() / list_folder(journal.path()).at(0);
}

/// Proves that nobody has the store open for writing, and keeps it so.
std::vector<File> exclude_writers(const Folder& folder) {
  folder.check_writable_here();
  std::vector<File> locked;
  const auto lock = [&](const Path& path, std::initializer_list<std::uint64_t> bytes) {
    static_cast<void>(open_or_create_like(path, permission_model(folder)));
    const File& file = locked.emplace_back(path, File::Access::write, File::InChild::closed);
    if (!std::ranges::all_of(bytes, [&](std::uint64_t byte) { return file.try_lock(byte, LockKind::exclusive); }))
      fail<Busy>("a program is writing to it, or has written and not closed it; close it there, and try again");
  };
  lock(folder.locks(), {lock_byte::commit, lock_byte::opening, lock_byte::checkpoint});
  lock(index::lock_file_of(index::Database::file_in(folder.path())), {0});
  return locked;
}

std::vector<Damage> list_losses(const RebuiltStore& rebuilt, const Folder& folder, const RepairOptions& options) {
  std::vector<Damage> losses = rebuilt.doubts;
  for (Damage& damage : verify(*rebuilt.open(options), options.progress)) {
    boost::replace_all(damage.cause, rebuilt.path().native(), folder.path().native());
    losses.push_back(std::move(damage));
  }
  return losses;
}

void set_aside(const RebuiltStore& rebuilt, const Folder& folder) {
  const auto make = [&](const Path& path) {
    const bool is_new = make_folder(path);
    if (is_new) permit_like(path, folder.path());
    return is_new;
  };
  make(folder.lost());
  int number = 1;
  while (!make(folder.lost() / std::to_string(number))) ++number;
  const Path kept = folder.lost() / std::to_string(number);
  const auto link = [&](const Path& file) {
    std::error_code error;
    if (status_of(file)) fs::create_hard_link(file, kept / file.filename(), error);
    if (error) fs::copy_file(file, kept / file.filename());
    if (error) File(kept / file.filename(), File::Access::read).sync();
  };
  const Path index = index::Database::file_in(folder.path());
  link(index);
  link(folder.format_file());
  const Path journal = index::JournalFolder(index).path();
  for (const std::string& name : list_folder(journal)) link(journal / name);
  const auto connection = rebuilt.open({});
  for (const auto& [kind, id] : rebuilt.unexplained) {
    const Path file = folder.file(kind, id);
    const bool goes_on_changing =
        kind == DataFile::mapped && is_needed(IndexRead(connection->store()).transaction, kind, id);
    if (!goes_on_changing) {
      link(file);
    } else if (!rebuilt.doubts.empty()) {
      fs::copy_file(file, kept / file.filename());
      File(kept / file.filename(), File::Access::read).sync();
    }
  }
  for (const Path& path : {kept, folder.lost(), folder.path()}) sync_folder(path);
}

Path doubts_file(const Folder& folder) { return folder.path() / "repair.doubts"; }

void write_doubts(const Folder& folder, const std::vector<Damage>& doubts) {
  WireWriter bytes;
  for (const Damage& doubt : doubts) {
    bytes.data(doubt.tensor).data(doubt.cause).data(doubt.tag.value_or(""));
    bytes.field(static_cast<std::uint8_t>(doubt.region.shape.size()));
    for (const std::int64_t extent : doubt.region.shape) bytes.field(extent);
  }
  remove_file(doubts_file(folder));
  const File file = create_like(doubts_file(folder), permission_model(folder));
  file.write(0, bytes.bytes());
  file.sync();
  sync_folder(folder.path());
}

std::vector<Damage> read_doubts(const Folder& folder) {
  const auto file = open_if_there(doubts_file(folder), File::Access::read);
  std::vector<std::byte> bytes(file ? file->status().size : 0);
  if (file) file->read(0, bytes);
  std::vector<Damage> doubts;
  for (WireReader reader(bytes, "repair.doubts"); !reader.rest().empty();) {
    Damage& doubt = doubts.emplace_back();
    doubt.tensor = reader.data();
    doubt.cause = reader.data();
    if (const std::string_view tag = reader.data(); !tag.empty()) doubt.tag = tag;
    for (auto axes = reader.field<std::uint8_t>(); axes > 0; --axes) {
      doubt.region.origin.push_back(0);
      doubt.region.shape.push_back(reader.field<std::int64_t>());
    }
  }
  return doubts;
}

std::vector<Damage> replace_index(const Folder& folder, const std::optional<FormatFile>& format,
                                  const RepairOptions& options) {
  const std::vector<File> alone = exclude_writers(folder);
  RebuiltStore rebuilt(folder, format, folder.path() / "repair.new", options);
  for (Damage& earlier : read_doubts(folder)) {
    const auto is_same = [&](const Damage& doubt) {
      return std::tie(doubt.tensor, doubt.tag, doubt.cause) == std::tie(earlier.tensor, earlier.tag, earlier.cause);
    };
    if (std::ranges::none_of(rebuilt.doubts, is_same)) rebuilt.doubts.push_back(std::move(earlier));
  }
  std::vector<Damage> losses = list_losses(rebuilt, folder, options);
  set_aside(rebuilt, folder);
  // Once the new index is in place, nothing else would tell a second run of them.
  write_doubts(folder, rebuilt.doubts);
  const Path index = index::Database::file_in(folder.path());
  const Path new_index = index::Database::file_in(rebuilt.path());
  permit_like(new_index, permission_model(folder));
  remove_file(index.native() + "-length");
  sync_folder(folder.path());
  rename_path(new_index, index, Replace::yes);
  sync_folder(folder.path());
  // Last, since until there is one, a second run takes the journal and the index of any ID for this store's.
  if (!format) {
    write_format_file(rebuilt.path() / "FORMAT", rebuilt.format);
    permit_like(rebuilt.path() / "FORMAT", index);
    rename_path(rebuilt.path() / "FORMAT", folder.format_file(), Replace::yes);
    sync_folder(folder.path());
  }
  return losses;
}

void finish_repair(Connection& connection) {
  const Folder& folder = connection.store().folder;
  mend_journal(connection);
  if (!status_of(doubts_file(folder))) return;
  fs::remove_all(folder.path() / "repair.new");
  remove_file(doubts_file(folder));
}

}  // namespace

Repair repair_store(const Folder& folder, const RepairOptions& options) {
  const std::optional<FormatFile> format = find_format(folder);
  if (const auto connection = format ? open_if_sound(folder, *format, options) : nullptr) {
    Repair done{.losses = read_doubts(folder)};
    std::ranges::move(verify(*connection, options.progress), std::back_inserter(done.losses));
    done.was_damaged = status_of(doubts_file(folder)).has_value();
    if (!options.dry_run && connection->store().writable) finish_repair(*connection);
    return done;
  }
  if (options.dry_run) {
    const Stillness still(folder, options.check_interrupt);
    const Path place = std::filesystem::temp_directory_path() / fmt::format("tstore-repair-{:016x}", random_number());
    return {true, list_losses(RebuiltStore(folder, format, place, options), folder, options)};
  }
  // A rebuilt index may lack what was pushed, and must not replace that unasked.
  for (const std::string& name : list_folder(folder.remotes())) remove_file(folder.remotes() / name);
  Repair done{true, replace_index(folder, format, options)};
  Connection connection(SharedStore::open(folder, folder.open({})), {.cache_bytes = 0});
  finish_repair(connection);
  return done;
}

}  // namespace tstore
