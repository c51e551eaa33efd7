// A checkpoint is read while writers go on, so it shows no one moment. Replaying the frames from its start over it puts
// that right, since each has whole values. So it counts only once those frames are durable too.
#include "index/checkpoint.hpp"

#include "index/transaction.hpp"

namespace tstore::index {
namespace {

/// Each entry is right for some moment from `start` on. Returns the position by which all of them were.
JournalPosition dump_tables(Database& database, const File& file, const JournalPosition& start,
                            FunctionRef<void()> check_interrupt) {
  BlockBuilder block;
  BlockEnd written;
  const auto write_block = [&](std::uint64_t sequence, bool is_last) {
    written = block.write(
        file, written.next,
        {.link = written.link, .is_last = is_last, .sequence = sequence, .boot = start.boot, .store = start.store});
  };
  for (std::size_t number = 0; number < table_count; ++number) {
    const auto table = static_cast<Table>(number);
    Transaction(database, Transaction::Kind::read).scan(table, {}, [&](const Entry& entry) {
      if (table != Table::header || entry.key != JournalPosition::key) block.add({table, entry.key, entry.value});
      if (!block.is_full()) return true;
      write_block(start.sequence, false);
      check_interrupt();
      return true;
    });
  }
  write_block(start.sequence, false);
  const JournalPosition end = database.journal_position();
  write_block(end.sequence, true);
  return end;
}

/// The one before stays, with its logs, in case the newest is damaged.
void remove_before_previous(const JournalFolder& folder, std::uint64_t newest) {
  const std::vector<std::uint64_t> numbers = folder.numbers();
  std::uint64_t previous = newest;
  for (const std::uint64_t number : numbers) {
    if (number < newest && status_of(folder.checkpoint(number))) previous = number;
  }
  for (const std::uint64_t number : numbers) {
    if (number < previous) folder.remove(number);
  }
}

}  // namespace

bool needs_checkpoint(Database& database) {
  const JournalPosition position = database.journal_position();
  return !position.is_broken && !status_of(database.journal.checkpoint(position.log));
}

void take_checkpoint(Database& database, FunctionRef<void()> check_interrupt) {
  const JournalFolder& folder = database.journal;
  const JournalPosition start = database.journal_position();
  if (start.is_broken) return;
  try {
    const File file = folder.create(folder.unfinished_checkpoint());
    const JournalPosition end = dump_tables(database, file, start, check_interrupt);
    if (end.is_broken || end.log != start.log) return remove_file(file.path());
    if (database.syncs()) {
      file.sync();
      File(folder.log(end.log), File::Access::read).sync();
    }
    rename_path(file.path(), folder.checkpoint(start.log), Replace::yes);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove(folder.unfinished_checkpoint(), ignored);
    throw;
  }
  if (database.syncs()) sync_folder(folder.path());
  remove_before_previous(folder, start.log);
}

void start_journal(Database& database) {
  Transaction(database, Transaction::Kind::write).commit();
  take_checkpoint(database, [] {});
}

}  // namespace tstore::index
