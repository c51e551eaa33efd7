#include "store/maintenance/unsynced_check.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "mmap/base/checksum.hpp"
#include "mmap/base/log.hpp"
#include "mmap/base/machine.hpp"
#include "store/generations/index_write.hpp"
#include "store/maintenance/verify.hpp"

namespace tstore {
namespace {

void replace_boot(Connection& connection, std::uint64_t expected, std::uint64_t boot) {
  SharedStore& store = connection.store();
  IndexWrite write(store, connection.patience);
  if (write.header.unsynced_boot != expected) return;
  if (expected != 0) {
    // The reboot may have lost commits but not their files, whose IDs must not be given out again.
    for (const DataFile kind : {DataFile::segment, DataFile::mapped}) {
      for (const Id id : store.folder.list(kind)) write.header.next_id = std::max(write.header.next_id, id + 1);
    }
  }
  write.header.unsynced_boot = boot;
  write.commit();
  store.database.sync();
}

/// How a user who cannot write to the store notes that it has passed: an empty temporary file of their own, whose name
/// stands for this boot, this copy of the store and its last commit.
class Receipt {
 public:
  explicit Receipt(SharedStore& store) {
    const FileIdentity index = index::Database::examine(store.folder.path()).identity;
    const std::array facts{this_boot(), index.device, index.inode, store.database.last_commit_id()};
    std::error_code no_folder;
    path_ = std::filesystem::temp_directory_path(no_folder) /
            fmt::format("tstore-verified-{}-{:016x}", geteuid(),
                        checksum(std::as_bytes(std::span(facts)), checksum(store.format.uuid)));
    if (no_folder) path_.clear();
  }

  [[nodiscard]] bool exists() const {
    struct stat status {};
    return lstat(path_.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
           status.st_nlink == 1;
  }

  void create() const {
    try {
      static_cast<void>(File(path_, File::Access::create_private));
    } catch (const Error& error) {
      log(LogLevel::info, "{}", error.what());
    }
  }

 private:
  Path path_;
};

}  // namespace

void note_unsynced_use(Connection& connection) {
  if (connection.store().format.sync || IndexRead(connection.store()).header.unsynced_boot != 0) return;
  replace_boot(connection, 0, this_boot());
}

void check_after_reboot(Connection& connection) {
  SharedStore& store = connection.store();
  const std::uint64_t boot = IndexRead(store).header.unsynced_boot;
  if (boot == 0 || boot == this_boot()) return;
  const Receipt receipt(store);
  const bool can_note_in_store = store.writable;
  if (!can_note_in_store && receipt.exists()) return;
  log(LogLevel::info, "verifying '{}', which does not sync and was last written before a reboot",
      store.folder.path().native());
  const std::vector<Damage> damage = verify(connection);
  if (!damage.empty()) {
    fail<Corrupt>(
        "it does not sync, and since a reboot {} regions are damaged, the first in '{}'; list them with `tstore "
        "verify`, then open it with the salvage option and overwrite or delete them",
        damage.size(), damage[0].tensor);
  }
  can_note_in_store ? replace_boot(connection, boot, 0) : receipt.create();
}

}  // namespace tstore
