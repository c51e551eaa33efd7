#include "tools/cli/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "mmap/base/text.hpp"
#include "tools/cli/interrupt.hpp"
#include "tools/cli/terminal.hpp"

namespace tstore::cli {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

std::string format_duration(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

ProgressBar::ProgressBar(std::string label) : label_(std::move(label)), on_terminal_(takes_escapes(STDERR_FILENO)) {}

std::function<void(std::uint64_t, std::uint64_t)> ProgressBar::callback() {
  return [this](std::uint64_t done, std::uint64_t total) { update(done, total); };
}

std::function<void()> ProgressBar::heartbeat() {
  return [this] { update(0, 0); };
}

std::function<void(const std::string&)> ProgressBar::warning_printer() {
  return [this](const std::string& warning) {
    clear();
    print_message("warning: " + warning);
  };
}

void ProgressBar::update(std::uint64_t done, std::uint64_t total) {
  check_interrupt();
  if (!on_terminal_) return;
  const double now = seconds();
  if (done == 0) count_start_seconds_ = now;
  if (now < next_draw_seconds_ && !(shown_ && done > 0 && done == total)) return;
  // A line that reached the last column would wrap, and could not be erased.
  const auto columns = static_cast<std::size_t>(terminal_size(STDERR_FILENO).columns - 1);
  std::fputs((erase_line + line(done, total, columns).substr(0, columns)).c_str(), stderr);
  shown_ = true;
  next_draw_seconds_ = now + 0.1;
}

std::string ProgressBar::line(std::uint64_t done, std::uint64_t total, std::size_t columns) const {
  const std::string so_far = format_duration(std::floor(seconds())) + " so far";
  if (done == 0) return fmt::format("{}  {}", label_, so_far);
  const double elapsed = seconds() - count_start_seconds_;
  const std::string speed = format_bytes(static_cast<std::uint64_t>(static_cast<double>(done) / elapsed));
  if (total == 0) return fmt::format("{}  {:>10}  {:>10}/s  {}", label_, format_bytes(done), speed, so_far);

  const double fraction = std::min(static_cast<double>(done) / static_cast<double>(total), 1.0);
  const std::string left = format_duration(std::ceil(elapsed / fraction - elapsed)) + " left";
  std::string figures = fmt::format("{:3}% of {}  {:>10}/s  {:>10}", static_cast<int>(100 * fraction),
                                    format_bytes(total), speed, done < total ? left : "finishing");
  const std::size_t taken = label_.size() + figures.size() + std::string_view(" [] ").size();
  if (columns <= taken) return figures;
  const std::size_t width = std::min<std::size_t>(columns - taken, 40);
  const std::string filled(static_cast<std::size_t>(fraction * static_cast<double>(width)), '#');
  return fmt::format("{} [{:-<{}}] {}", label_, filled, width, figures);
}

void ProgressBar::clear() noexcept {
  if (shown_) std::fputs(erase_line, stderr);
  shown_ = false;
}

double ProgressBar::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace tstore::cli
