// For stores too damaged to open.
#pragma once

#include <filesystem>

#include <tstore/options.hpp>
#include <tstore/reports.hpp>

namespace tstore {

struct RepairOptions {
  /// Only reports, and needs no write permission.
  bool dry_run = false;
  ProgressCallback progress{};
  /// As in OpenOptions.
  std::function<void()> check_interrupt{};
};

struct Repair {
  /// Whether anything needed it.
  bool was_damaged = false;
  /// What is lost or uncertain. Empty if all is back.
  std::vector<Damage> losses;
};

/// Rebuilds a damaged, missing or outdated index from the journal and from what its pages still hold, and verifies the
/// result. It deletes nothing: the old index, and each file that holds anything unexplained, is kept in `lost/`. It can
/// be killed and run again. Throws Busy if the index needs it and a writer has the store open. Readers must reopen it.
[[nodiscard]] Repair repair(const std::filesystem::path& store, const RepairOptions& options = {});

/// Store::backup, also for a store that does not open. The store is left as it is.
void backup(const std::filesystem::path& store, const std::filesystem::path& destination,
            const ProgressCallback& progress = {}, const std::function<void()>& check_interrupt = {});

}  // namespace tstore
