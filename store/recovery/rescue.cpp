#include "store/recovery/rescue.hpp"

#include "mmap/base/machine.hpp"
#include "mmap/base/text.hpp"
#include "store/maintenance/backup.hpp"
#include "store/recovery/rebuilt_store.hpp"
#include "store/schema/descriptor.hpp"

namespace tstore {
namespace {

std::string describe_damaged(std::vector<std::string> names) {
  for (std::string& name : names) name = std::string(shown_name(name));
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return fmt::format("{} {} damaged", quote_some(names), names.size() == 1 ? "is" : "are");
}

[[noreturn]] void fail_after_backup(const Path& destination, std::string_view causes) {
  fail<Corrupt>("all that is healthy is in '{}', but {}", destination.native(), causes);
}

}  // namespace

void back_up_what_is_healthy(Connection& connection, const Path& destination, const ProgressCallback& progress) {
  const Folder& folder = connection.store().folder;
  std::vector<std::string> damaged;
  try {
    damaged = back_up(connection, folder, destination, progress);
  } catch (const Corrupt&) {
    back_up_rebuilt(folder, connection.options, destination, progress);
  }
  if (!damaged.empty())
    fail_after_backup(destination, describe_damaged(damaged) + "; `tstore verify` lists the regions");
}

void back_up_rebuilt(const Folder& folder, const OpenOptions& options, const Path& destination,
                     const ProgressCallback& progress) {
  if (status_of(destination)) fail<Exists>("'{}' exists; choose a new path", destination.native());
  const RepairOptions rebuilding{.check_interrupt = options.check_interrupt};
  Stillness still(folder, options.check_interrupt);
  const RebuiltStore rebuilt(folder, find_format(folder),
                             fmt::format("{}.index-{:016x}", destination.native(), random_number()), rebuilding);
  still.commits.release();
  std::vector<std::string> damaged = back_up(*rebuilt.open(rebuilding), folder, destination, progress);
  std::string causes = "its index is damaged";
  for (const Damage& doubt : rebuilt.doubts) {
    if (doubt.tensor.empty()) causes += "; " + doubt.cause;
    if (!doubt.tensor.empty() && std::ranges::count(damaged, doubt.tensor) == 0) damaged.push_back(doubt.tensor);
  }
  if (!damaged.empty()) causes += "; " + describe_damaged(damaged);
  if (damaged.empty() && rebuilt.doubts.empty()) causes += ", though nothing is lost";
  fail_after_backup(destination, causes + "; run `tstore repair`");
}

}  // namespace tstore
