// Choosing the command, and turning its outcome into a message and an exit code.
#include <tstore/cli.hpp>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "tools/cli/command.hpp"
#include "tools/cli/interrupt.hpp"
#include "tools/cli/suggest.hpp"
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
  tstore ls data.tstore
  tstore plot data.tstore images --slice 0
  tstore set data.tstore images --slice '10:20, ::2' --value 7
  tstore get data.tstore images --slice 10
  tstore export data.tstore changed.npy images

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 damage found, 4 busy or conflict
)";
}

/// What other programs call our commands.
constexpr std::array<std::pair<std::string_view, std::string_view>, 12> synonyms{{{"list", "ls"},
                                                                                  {"dir", "ls"},
                                                                                  {"remove", "rm"},
                                                                                  {"delete", "rm"},
                                                                                  {"move", "mv"},
                                                                                  {"rename", "mv"},
                                                                                  {"copy", "cp"},
                                                                                  {"cat", "get"},
                                                                                  {"show", "get"},
                                                                                  {"print", "get"},
                                                                                  {"check", "verify"},
                                                                                  {"describe", "stats"}}};

const Command& find_command(std::string_view name) {
  std::vector<std::string> names{"--help", "--version"};
  for (const Command& command : all_commands()) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  const auto* synonym = std::ranges::find_if(synonyms, [&](const auto& pair) { return pair.first == name; });
  fail<UsageError>("unknown command '{}'; {}", name,
                   suggest(synonym != synonyms.end() ? synonym->second : name, names, "see 'tstore --help'"));
}

void run_command(const Command& command, std::span<const char* const> words) try {
  if (const auto arguments = parse_arguments(command, words)) command.run(*arguments);
} catch (const UsageError& error) {
  if (std::string_view(error.what()).ends_with('?')) throw;
  fail<UsageError>("{}; see 'tstore {} --help'", error.what(), command.name);
}

ExitCode dispatch(std::span<const char* const> words) {
  if (words.empty()) {
    fmt::print(stderr, "{}", overview());
    return wrong_usage;
  }
  const std::string_view first = words.front();
  if (first == "help" && words.size() > 1) {
    run_command(find_command(words[1]), std::array{"--help"});
  } else if (first == "help" || first == "--help" || first == "-h") {
    fmt::print("{}", overview());
  } else if (first == "--version") {
    fmt::print("tstore {}\n", version());
  } else {
    run_command(find_command(first), words.subspan(1));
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
