// LMDB's environment, which only writers open.
#pragma once

#include "index/table.hpp"
#include "mmap/file.hpp"

struct MDB_env;
struct MDB_txn;

namespace tstore::index {

[[nodiscard]] inline Path lock_file_of(const Path& index) { return index.native() + "-lock"; }

/// Throws the kind of error that an LMDB status stands for, unless it is success.
void check_lmdb(int status, std::string_view action, const Path& index);

/// At most one per index and process, for one thread at a time. It begins no read transaction, and so has no use for
/// LMDB's table of readers, which goes by process IDs.
class Environment {
 public:
  /// The index can grow to `map_bytes`. A missing one is created, with its tables.
  Environment(const Path& index, std::uint64_t map_bytes, bool sync);

  [[nodiscard]] MDB_env* get() const { return environment_.get(); }
  [[nodiscard]] unsigned handle(Table table) const { return tables_[static_cast<std::size_t>(table)]; }

  /// Opens the tables that format 1 lacks, and makes them if need be. They stay open only if the transaction commits.
  void open_late_tables(MDB_txn* transaction, const Path& index);
  void note_commit() { has_late_tables_ = true; }

  const std::uint64_t map_bytes;

 private:
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> environment_;
  std::optional<File> lock_guard_;
  std::array<unsigned, table_count> tables_{};
  bool has_late_tables_ = false;
};

}  // namespace tstore::index
