// Reading a command's words with CLI11. No other file includes it.
#include <CLI/CLI.hpp>

#include "mmap/base/fail.hpp"
#include "tools/cli/command.hpp"
#include "tools/formats/parse/suggest.hpp"

namespace tstore::cli {
namespace {

using Count = Parameter::Count;

constexpr std::size_t help_column = 22;

// CLI11 splits a word such as "[a,b]" into a list, but it may be a name. No real word holds this mark.
constexpr char verbatim_mark = '\0';

std::string marked(std::string_view word) { return std::string(word.starts_with('[') ? 1 : 0, verbatim_mark) += word; }

std::string unmarked(std::string text) {
  std::erase(text, verbatim_mark);
  return text;
}

/// Breaks a parameter's help into lines that end within 80 columns.
std::string wrapped(std::string text) {
  constexpr std::size_t width = 80 - help_column;
  for (std::size_t start = 0; text.size() - start > width;) {
    start = text.rfind(' ', start + width) + 1;
    text[start - 1] = '\n';
  }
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
  const bool is_option = parameter.name.starts_with("--");
  const std::string help = wrapped(parameter.help + (is_option && parameter.count == Count::one ? " (required)" : ""));
  const auto take_flag = [take] { take({""}); };
  CLI::Option* option = is_option && parameter.value_name.empty()
                            ? app.add_flag_callback(parameter.name, take_flag, help)->disable_flag_override()
                            : app.add_option(parameter.name, take, help)->type_name(parameter.value_name);
  // A repeated option takes one word each time, and leaves the next for the positional arguments.
  if (parameter.count == Count::any || parameter.count == Count::one_or_more)
    option->expected(1, -1)->allow_extra_args(!is_option);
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
  if (left.empty()) return;
  const std::string word = unmarked(left.front());
  const char* meant = word.ends_with(".png") ? "--output" : "--slice";
  const bool fits = word.ends_with(".png") || word.find_first_not_of("0123456789-:,.[] ") == std::string::npos;
  if (!fits || std::ranges::count(options, meant) == 0) fail<UsageError>("unexpected argument '{}'", word);
  fail<UsageError>("unexpected argument '{0}'; did you mean {1} '{0}'?", word, meant);
}

/// CLI11's messages about the number of values start with the option's name and a colon.
[[noreturn]] void fail_on_count(const CLI::App& app, const std::string& message) {
  const std::string name = message.substr(0, message.find(':'));
  const CLI::Option* option = app.get_option_no_throw(name);
  if (option == nullptr) throw UsageError(message);
  fail<UsageError>("{} {}", name, option->count() > 1 ? "is given more than once" : "needs a value");
}

std::string help_of(const CLI::App& app) {
  std::string text = app.help();
  for (std::size_t gap = 0; (gap = text.find("\n\n\n")) != std::string::npos;) text.erase(gap, 1);
  return text;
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
  app.get_formatter()->column_width(help_column);
  for (const Parameter& parameter : command.parameters) add_parameter(app, parameter, arguments);

  std::vector<std::string> last_first(words.size());
  std::transform(words.rbegin(), words.rend(), last_first.begin(), marked);
  try {
    app.parse(last_first);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", help_of(app));
    return std::nullopt;
  } catch (const CLI::ArgumentMismatch& error) {
    fail_on_count(app, error.what());
  } catch (const CLI::ParseError& error) {
    check_nothing_left(command, app.remaining());
    throw UsageError(error.what());
  }
  return arguments;
}

}  // namespace tstore::cli
