// Choosing the command, and turning its outcome into a message and an exit code.
#include "tools/cli/cli.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "mmap/base/out_of_memory.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/interrupt.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/formats/base/format.hpp"
#include "tools/formats/parse/suggest.hpp"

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

using TextPair = std::pair<std::string_view, std::string_view>;

/// What other programs call our commands.
constexpr auto synonyms = std::to_array<TextPair>({{"list", "ls"},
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
                                                   {"describe", "stats"}});

/// The library words a remedy for any language. Here it has an option.
constexpr auto remedies = std::to_array<TextPair>(
    {{"ask for a cast, which would saturate it", "--cast stores the nearest value that it can"},
     {"choose another name, or overwrite it", "choose another name, or use --overwrite"},
     {"set the option mapped to skip", "use --mapped skip"},
     {"remove it first, or choose another name", "choose another name, or remove it with --delete"}});

const Command& find_command(std::string_view name) {
  if (name.starts_with('-')) {
    fail<UsageError>("expected a command, not '{}'; {}", name,
                     suggest(name, {"--help", "--version"}, "options follow it, and 'tstore --help' lists commands"));
  }
  std::vector<std::string> names{"help"};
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

ExitCode dispatch(std::span<const char* const> words) try {
  if (words.empty()) {
    fmt::print(stderr, "{}", overview());
    return wrong_usage;
  }
  const std::string_view first = words.front();
  if (first == "help" && words.size() > 1 && words[1] != first) {
    run_command(find_command(words[1]), std::array{"--help"});
  } else if (first == "help" || first == "--help" || first == "-h") {
    fmt::print("{}", overview());
  } else if (first == "--version") {
    fmt::print("tstore {}\n", version());
  } else {
    run_command(find_command(first), words.subspan(1));
  }
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category());
  return done;
} catch (const std::system_error& error) {
  if (std::ferror(stdout) == 0) throw;
  // Where SIGPIPE is ignored, a reader that has had enough is still no cause for a message.
  if (error.code().value() == EPIPE) return failed;
  fail<IoError>("cannot write to standard output: {}", error.code().message());
}

/// A store's file would otherwise get the number of a closed stream, and text would be written into it.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // In the wrong direction, so that using the stream still fails.
    if (fcntl(stream, F_GETFD) == -1 && open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) == -1) {
      fail_system(errno, "open", "/dev/null");
    }
  }
}

std::string with_our_remedy(std::string message) {
  for (const auto& [general, ours] : remedies) {
    if (message.ends_with(general)) return message.replace(message.size() - general.size(), general.size(), ours);
  }
  return message;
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
    cli::occupy_closed_streams();
    const cli::SignalHandlers handlers;
    return cli::dispatch(std::span(argv, argc).subspan(std::min(argc, 1)));
  } catch (const cli::Interrupted& interrupted) {
    cli::print_message(interrupted.what());
    std::raise(interrupted.signal);
    return cli::failed;
  } catch (const std::bad_alloc& error) {
    cli::print_message(cause_of(error));
    return cli::failed;
  } catch (const std::exception& error) {
    cli::print_message(cli::with_our_remedy(error.what()));
    return cli::exit_code_for(error);
  }
}

}  // namespace tstore
