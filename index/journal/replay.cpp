#include "index/journal/replay.hpp"

#include <algorithm>

namespace tstore::index {
namespace {

struct LogsEnd {
  std::uint64_t log = 0;
  bool has_more = true;
};

/// Visits the blocks of that log, and of each next one that is linked to it.
LogsEnd follow_logs(const JournalFolder& folder, std::uint64_t first, FunctionRef<void(const BlockReader&)> visit) {
  LogsEnd end;
  std::optional<std::uint64_t> link;
  for (std::uint64_t number = first;; ++number) {
    const auto file = open_if_there(folder.log(number), File::Access::read);
    if (!file) return end;
    BlockReader blocks(*file, 0, link);
    while (blocks.next()) visit(blocks);
    if (blocks.end().end == 0) {
      // A writer was killed as it began this log.
      if (link && file->status().size == 0) end.log = number;
      return end;
    }
    link = blocks.end().link;
    end = {number, blocks.has_more()};
  }
}

std::optional<JournalRun> run_from(const JournalFolder& folder, std::uint64_t checkpoint, std::uint64_t last_number) {
  const auto dump = open_if_there(folder.checkpoint(checkpoint), File::Access::read);
  if (!dump) return std::nullopt;
  BlockReader blocks(*dump, 0, {});
  if (!blocks.next()) return std::nullopt;
  JournalRun run{.store = blocks.header().store, .checkpoint = checkpoint, .first_sequence = blocks.header().sequence};
  while (!blocks.header().is_last) {
    run.bytes += blocks.header().payload_bytes;
    if (!blocks.next()) return std::nullopt;
  }

  const LogsEnd end = follow_logs(folder, checkpoint, [&](const BlockReader& frames) {
    const BlockHeader& header = frames.header();
    if (header.sequence > run.first_sequence) run.bytes += header.payload_bytes;
    if (!header.is_last || header.store != run.store) return;
    run.sequence = header.sequence;
    run.boot = header.boot;
  });
  run.ends_cleanly = !end.has_more && end.log == last_number && run.sequence >= run.first_sequence;
  run.sequence = std::max(run.sequence, run.first_sequence);
  return run.sequence >= blocks.header().sequence ? std::optional(run) : std::nullopt;
}

}  // namespace

std::optional<JournalRun> JournalRun::find(const JournalFolder& folder, std::optional<std::uint64_t> store) {
  const std::vector<std::uint64_t> numbers = folder.numbers();
  for (auto number = numbers.rbegin(); number != numbers.rend(); ++number) {
    auto run = run_from(folder, *number, numbers.back());
    if (run && run->store == store.value_or(run->store)) return run;
  }
  return std::nullopt;
}

void JournalRun::replay(const JournalFolder& folder, ChangeVisitor visit,
                        FunctionRef<void(std::uint64_t)> on_bytes) const {
  const File dump(folder.checkpoint(checkpoint), File::Access::read);
  for (BlockReader blocks(dump, 0, {}); blocks.next(); on_bytes(blocks.header().payload_bytes))
    blocks.for_each_change(visit);
  std::uint64_t reached = first_sequence;
  follow_logs(folder, checkpoint, [&](const BlockReader& blocks) {
    const BlockHeader& header = blocks.header();
    if (header.sequence <= first_sequence || header.sequence > sequence) return;
    blocks.for_each_change(visit);
    on_bytes(header.payload_bytes);
    if (header.is_last) reached = header.sequence;
  });
  if (reached != sequence) fail<Corrupt>("'{}' changed while it was being read", folder.path().native());
}

}  // namespace tstore::index
