#include "tools/cli/interrupt.hpp"

#include <atomic>
#include <chrono>

namespace tstore::cli {
namespace {

std::atomic<int> pending_signal = 0;
std::atomic<std::chrono::steady_clock::time_point> first_signal_time;

// One request may arrive twice, as `timeout` signals both the process and its group, so only a later one insists.
void note_signal(int signal) {
  const auto now = std::chrono::steady_clock::now();
  if (pending_signal == 0) {
    first_signal_time = now;
    pending_signal = signal;
  } else if (now - first_signal_time.load() > std::chrono::seconds(1)) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

void check_interrupt() {
  if (const int signal = pending_signal) throw Interrupted(signal);
}

SignalHandlers::SignalHandlers() {
  pending_signal = 0;
  for (std::size_t i = 0; i < signals.size(); ++i) {
    sigaction(signals[i], nullptr, &earlier_[i]);
    if (earlier_[i].sa_handler == SIG_IGN) continue;  // As under nohup.
    struct sigaction action {};
    // With SIGXFSZ ignored, a write past the limit on file size fails as one to a full disk does.
    action.sa_handler = signals[i] == SIGXFSZ ? SIG_IGN : note_signal;
    sigaction(signals[i], &action, nullptr);
  }
}

SignalHandlers::~SignalHandlers() {
  for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &earlier_[i], nullptr);
}

}  // namespace tstore::cli
