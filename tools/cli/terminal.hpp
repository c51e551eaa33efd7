// Text for people: messages, sizes, tables and progress bars.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tstore::cli {

/// Spells out control characters, so that text from a file cannot drive the terminal.
[[nodiscard]] std::string printable(std::string_view text);
/// One line on standard error, after the program's name.
void print_message(std::string_view message);
/// Such as "512 B" or "1.5 GiB".
[[nodiscard]] std::string format_bytes(std::uint64_t bytes);
/// Such as "1 tensor" or "3 tensors".
[[nodiscard]] std::string format_count(std::uint64_t count, std::string_view noun);

using Table = std::vector<std::vector<std::string>>;
/// `alignments` has '<' or '>' for each column.
void print_table(const Table& rows, std::string_view alignments);

/// A bar with speed and time left. It shows only if standard error is a terminal, and is gone after destruction.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label) : label_(std::move(label)) {}
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// Takes the bytes done and the bytes in all, and throws Interrupted after Ctrl-C. It refers to this object.
  [[nodiscard]] std::function<void(std::uint64_t, std::uint64_t)> callback();
  /// Makes way for other output, until the next update.
  void clear() noexcept;
  [[nodiscard]] double seconds() const;

 private:
  void draw(std::uint64_t done, std::uint64_t total);

  std::string label_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  /// Quick commands end before the first one.
  double next_draw_seconds_ = 0.2;
  bool shown_ = false;
};

}  // namespace tstore::cli
