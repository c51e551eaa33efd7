#include "tools/cli/terminal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "tools/cli/interrupt.hpp"

namespace tstore::cli {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

/// The columns that text takes, which fmt tells only through its padding.
std::size_t display_width(std::string_view text) {
  const std::size_t field = 2 * text.size();
  return field - (fmt::formatted_size("{:<{}}", text, field) - text.size());
}

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string format_duration(double seconds) {
  const std::int64_t whole = std::llround(std::ceil(seconds));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const bool ends_c1_control = code >= 0x80 && code < 0xa0 && result.ends_with('\xc2');
    if (ends_c1_control) result.pop_back();
    if (code < 0x20 || code == 0x7f || ends_c1_control) {
      result += fmt::format("\\x{:02x}", code);
    } else {
      result += letter;
    }
  }
  return result;
}

void print_message(std::string_view message) {
  std::fflush(stdout);
  std::fputs(fmt::format("tstore: {}\n", printable(message)).c_str(), stderr);
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1023.95; ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, units[unit]);
}

std::string format_count(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void print_table(const Table& rows, std::string_view alignments) {
  std::vector<std::size_t> widths(alignments.size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], display_width(printable(row[i])));
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - display_width(cell), ' ');
      line += alignments[i] == '<' ? cell + padding : padding + cell;
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

std::function<void(std::uint64_t, std::uint64_t)> ProgressBar::callback() {
  return [this, on_terminal = isatty(STDERR_FILENO) != 0](std::uint64_t done, std::uint64_t total) {
    check_interrupt();
    if (on_terminal && done > 0 && (seconds() >= next_draw_seconds_ || (shown_ && done == total))) draw(done, total);
  };
}

void ProgressBar::draw(std::uint64_t done, std::uint64_t total) {
  const double fraction = std::min(static_cast<double>(done) / static_cast<double>(total), 1.0);
  const double elapsed = seconds();
  const std::string figures =
      fmt::format("{:3}% of {}  {:>10}/s  {:>10}", static_cast<int>(100 * fraction), format_bytes(total),
                  format_bytes(static_cast<std::uint64_t>(static_cast<double>(done) / elapsed)),
                  done < total ? format_duration(elapsed / fraction - elapsed) + " left" : "finishing");
  // A line that reached the last column would wrap, and could not be erased.
  const std::size_t columns = terminal_columns() - 1;
  const std::size_t taken = label_.size() + figures.size() + std::string_view(" [] ").size();
  std::string line = figures;
  if (columns > taken) {
    const std::size_t width = std::min<std::size_t>(columns - taken, 40);
    const std::string filled(static_cast<std::size_t>(fraction * static_cast<double>(width)), '#');
    line = fmt::format("{} [{:-<{}}] {}", label_, filled, width, figures);
  }
  std::fputs((erase_line + line.substr(0, columns)).c_str(), stderr);
  shown_ = true;
  next_draw_seconds_ = elapsed + 0.1;
}

void ProgressBar::clear() noexcept {
  if (shown_) std::fputs(erase_line, stderr);
  shown_ = false;
}

double ProgressBar::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace tstore::cli
