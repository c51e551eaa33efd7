// Turning Ctrl-C into an exception, so that unwinding undoes a command's work.
#pragma once

#include <array>
#include <csignal>
#include <exception>

namespace tstore::cli {

struct Interrupted : std::exception {
  explicit Interrupted(int number) : signal(number) {}
  [[nodiscard]] const char* what() const noexcept override { return "interrupted"; }
  int signal;
};

/// Throws Interrupted if a signal has asked the command to stop.
void check_interrupt();

/// While it lives, check_interrupt only says that the work goes on. A second request still ends the process.
class Uninterrupted {
 public:
  /// Throws Interrupted for a request that came earlier.
  Uninterrupted();
  ~Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
};

/// While it lives, a request to stop is left for check_interrupt. Another, over a second later, ends the process.
class SignalHandlers {
 public:
  SignalHandlers();
  ~SignalHandlers();
  SignalHandlers(const SignalHandlers&) = delete;
  SignalHandlers& operator=(const SignalHandlers&) = delete;

 private:
  static constexpr std::array signals{SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
  std::array<struct sigaction, signals.size()> earlier_{};
};

}  // namespace tstore::cli
