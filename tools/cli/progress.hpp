// Showing that long work goes on.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace tstore::cli {

/// A bar with speed and time left. It shows only if standard error is a terminal, and is gone after destruction.
/// Its callbacks refer to it, and throw Interrupted after Ctrl-C.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// Takes the bytes done and the bytes in all, or 0 if those are not known.
  [[nodiscard]] std::function<void(std::uint64_t, std::uint64_t)> callback();
  /// For work that does not tell how far it is. It shows the time so far.
  [[nodiscard]] std::function<void()> heartbeat();
  [[nodiscard]] std::function<void(const std::string&)> warning_printer();
  /// Makes way for other output, until the next update.
  void clear() noexcept;
  [[nodiscard]] double seconds() const;

 private:
  void update(std::uint64_t done, std::uint64_t total);
  [[nodiscard]] std::string line(std::uint64_t done, std::uint64_t total, std::size_t columns) const;

  std::string label_;
  bool on_terminal_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  /// When the count last began, so that preparations do not lower the speed.
  double count_start_seconds_ = 0;
  /// Quick commands end before the first one.
  double next_draw_seconds_ = 0.2;
  bool shown_ = false;
};

}  // namespace tstore::cli
