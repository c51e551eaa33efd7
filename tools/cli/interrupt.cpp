#include "tools/cli/interrupt.hpp"

#include <atomic>
#include <chrono>

#include "tools/cli/terminal.hpp"

namespace tstore::cli {
namespace {

std::atomic<int> pending_signal = 0;
std::atomic<std::chrono::steady_clock::time_point> first_signal_time;
std::atomic<bool> is_finishing = false;
std::atomic<bool> has_said_so = false;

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
  const int signal = pending_signal;
  if (signal == 0) return;
  if (!is_finishing) throw Interrupted(signal);
  if (!has_said_so.exchange(true))
    print_message("this cannot be undone, so it is being finished; interrupt again to leave it partly done");
}

Uninterrupted::Uninterrupted() {
  check_interrupt();
  has_said_so = false;
  is_finishing = true;
}

Uninterrupted::~Uninterrupted() { is_finishing = false; }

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
