// Reading a command's words with CLI11. No other file includes it.
#include <CLI/CLI.hpp>

#include "mmap/base/fail.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/suggest.hpp"

namespace tstore::cli {
namespace {

using Count = Parameter::Count;

// CLI11 splits a word such as "[a,b]" into a list, but it may be a name. No real word holds this mark.
constexpr char verbatim_mark = '\0';

std::string marked(std::string_view word) { return std::string(word.starts_with('[') ? 1 : 0, verbatim_mark) += word; }

std::string unmarked(std::string text) {
  std::erase(text, verbatim_mark);
  return text;
}

void add_parameter(CLI::App& app, const Parameter& parameter, Arguments& arguments) {
  const auto take = [&](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) parameter.set(arguments, unmarked(value));
    } catch (const InvalidArgument& error) {
      fail<UsageError>("{}: {}", parameter.name, error.what());
    }
    return true;
  };
  const bool is_flag = parameter.name.starts_with("--") && parameter.value_name.empty();
  CLI::Option* option = is_flag ? app.add_flag_callback(
                                         parameter.name, [take] { take({""}); }, parameter.help)
                                      ->disable_flag_override()
                                : app.add_option(parameter.name, take, parameter.help)->type_name(parameter.value_name);
  // A repeated option takes one word each time, and leaves the next for the positional arguments.
  if (parameter.count == Count::any || parameter.count == Count::one_or_more)
    option->expected(1, -1)->allow_extra_args(!parameter.name.starts_with("--"));
  if (parameter.count == Count::one || parameter.count == Count::one_or_more) option->required();
  if (!parameter.excludes.empty()) option->excludes(parameter.excludes);
  option->group(parameter.group);
  option->option_text(parameter.value_name.empty() ? " " : parameter.value_name);
}

/// A mistyped option is the cause of whatever else is then missing or left over.
void check_nothing_left(const Command& command, std::vector<std::string> left) {
  std::erase(left, "--");
  std::vector<std::string> options{"--help"};
  for (const Parameter& parameter : command.parameters) {
    if (parameter.name.starts_with("--")) options.push_back(parameter.name);
  }
  for (const std::string& word : left) {
    if (!word.starts_with('-') || word.size() == 1) continue;
    const std::string option = word.substr(0, word.find('='));
    const std::string hint = suggest(option.starts_with("--") ? option : '-' + option, options, "");
    fail<UsageError>("unknown option '{}'{}{}", option, hint.empty() ? "" : "; ", hint);
  }
  if (!left.empty()) fail<UsageError>("unexpected argument '{}'", unmarked(left.front()));
}

std::string examples_of(const Command& command) {
  std::string text = "Examples:";
  for (const std::string& example : command.examples) text += fmt::format("\n  tstore {} {}", command.name, example);
  return text;
}

}  // namespace

std::optional<Arguments> parse_arguments(const Command& command, std::span<const char* const> words) {
  Arguments arguments;
  CLI::App app(command.summary, "tstore " + command.name);
  app.set_help_flag("-h,--help", "Print this help");
  app.footer(examples_of(command));
  app.get_formatter()->column_width(24);
  for (const Parameter& parameter : command.parameters) add_parameter(app, parameter, arguments);

  std::vector<std::string> last_first(words.size());
  std::transform(words.rbegin(), words.rend(), last_first.begin(), marked);
  try {
    app.parse(last_first);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    check_nothing_left(command, app.remaining());
    throw UsageError(error.what());
  }
  return arguments;
}

}  // namespace tstore::cli
