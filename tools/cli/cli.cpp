// Choosing the command, and turning its outcome into a message and an exit code.
#include <tstore/cli.hpp>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "tools/cli/command.hpp"
#include "tools/cli/interrupt.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/formats/format.hpp"

namespace tstore {
namespace cli {
namespace {

std::string overview() {
  std::string text =
      "Store, slice and change tensors larger than memory\n"
      "Usage: tstore COMMAND STORE [ARGUMENTS]\n\nCommands:\n";
  for (const Command& command : all_commands()) text += fmt::format("  {:9}{}\n", command.name, command.summary);
  return text + R"(
Options:
  -h,--help  Print this help, or after a command its own
  --version  Print the version

Examples:
  tstore import data.tstore images.npy
  tstore set data.tstore images --slice '10:20, ::2' --value 7
  tstore get data.tstore images --slice 10
  tstore export data.tstore changed.npy images

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 damage found, 4 busy or conflict
)";
}

ExitCode dispatch(std::span<const char* const> words) {
  if (words.empty()) {
    fmt::print(stderr, "{}", overview());
    return wrong_usage;
  }
  const std::string_view first = words.front();
  if (first == "--help" || first == "-h") {
    fmt::print("{}", overview());
  } else if (first == "--version") {
    fmt::print("tstore {}\n", version());
  } else {
    const auto command = std::ranges::find(all_commands(), first, &Command::name);
    if (command == all_commands().end()) fail<UsageError>("unknown command '{}'; see 'tstore --help'", first);
    try {
      if (const auto arguments = parse_arguments(*command, words.subspan(1))) command->run(*arguments);
    } catch (const UsageError& error) {
      fail<UsageError>("{}; see 'tstore {} --help'", error.what(), first);
    }
  }
  if (std::fflush(stdout) != 0) fail_system(errno, "write", "standard output");
  return done;
}

template <class Kind>
bool is(const std::exception& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

ExitCode exit_code_for(const std::exception& error) {
  if (is<UsageError>(error)) return wrong_usage;
  if (is<Corrupt>(error) && !is<formats::DamagedFile>(error)) return damage_found;
  return is<Busy>(error) || is<Conflict>(error) ? busy_or_conflict : failed;
}

}  // namespace

OpenOptions open_options(const Arguments& arguments, Mode mode) {
  return {.mode = mode, .sync = arguments.sync, .check_interrupt = check_interrupt, .salvage = arguments.salvage};
}

Store open_store(const Arguments& arguments, Mode mode) {
  return Store::open(arguments.store, open_options(arguments, mode));
}

}  // namespace cli

int run_cli(int argc, const char* const* argv) {
  try {
    const cli::SignalHandlers handlers;
    return cli::dispatch(std::span(argv, argc).subspan(std::min(argc, 1)));
  } catch (const cli::Interrupted& interrupted) {
    cli::print_message(interrupted.what());
    std::raise(interrupted.signal);
    return cli::failed;
  } catch (const std::exception& error) {
    cli::print_message(error.what());
    return cli::exit_code_for(error);
  }
}

}  // namespace tstore
