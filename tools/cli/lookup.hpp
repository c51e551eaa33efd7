// Finding the store, tag and tensor that a command line names. What is missing is NotFound, with a suggestion.
#pragma once

#include "tools/cli/command.hpp"
#include "tools/cli/interrupt.hpp"

namespace tstore::cli {

constexpr const char* remedy_for_damaged_remote = "a push does not mend a remote, so push a sound store to a new place";

/// `heartbeat` is called often during long calls, and must throw after Ctrl-C.
[[nodiscard]] OpenOptions open_options(const Arguments& arguments, Mode mode,
                                       std::function<void()> heartbeat = check_interrupt);
[[nodiscard]] Store open_store(const Arguments& arguments, Mode mode,
                               std::function<void()> heartbeat = check_interrupt);

void check_tag(const Store& store, const std::string& tag);
/// A number is a generation, unless a tag has that name.
[[nodiscard]] Version version_called(const Store& store, const std::string& word);
void check_tensor(const Arguments& arguments, const Catalog& catalog, const std::string& name);
/// As of --at, or else the newest generation.
[[nodiscard]] Snapshot snapshot_at(const Arguments& arguments, const Store& store);

}  // namespace tstore::cli
