#include "tools/cli/terminal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cwchar>

#include "mmap/base/text.hpp"

namespace tstore::cli {
namespace {

/// The columns that UTF-8 text takes, whatever the user's locale: two for a wide character, none for an accent.
std::size_t display_width(const std::string& text) {
  static const auto utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const auto earlier = uselocale(utf8);
  std::wstring wide(text.size(), L' ');
  wide.resize(std::min(std::mbstowcs(wide.data(), text.c_str(), wide.size()), wide.size()));
  std::size_t width = 0;
  for (const wchar_t character : wide) width += std::abs(wcwidth(character));
  uselocale(earlier);
  return width;
}

}  // namespace

void print_message(std::string_view message) {
  std::fflush(stdout);
  std::fputs(fmt::format("tstore: {}\n", escape_unprintable(message)).c_str(), stderr);
}

void print_hint(std::string_view message) {
  if (isatty(STDERR_FILENO) != 0) print_message(message);
}

std::string format_count(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string repeat(std::string_view text, std::size_t times) {
  std::string result;
  for (std::size_t i = 0; i < times; ++i) result += text;
  return result;
}

void print_table(const Table& rows, std::string_view alignments) {
  std::vector<std::size_t> widths(alignments.size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], display_width(escape_unprintable(row[i])));
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = escape_unprintable(row[i]);
      const std::string padding(widths[i] - display_width(cell), ' ');
      line += alignments[i] == '<' ? cell + padding : padding + cell;
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

TerminalSize terminal_size(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {80, 48};
  return {size.ws_col, size.ws_row};
}

bool takes_escapes(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace tstore::cli
