#include "mmap/base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdlib>

#include "mmap/base/fork.hpp"

namespace tstore {
namespace {

// spdlog's thread-safe console sinks share one static mutex, which a forked child could inherit locked.
struct Logger {
  Logger() {
    const char* level = std::getenv("TSTORE_LOG");
    logger.set_level(level == nullptr ? spdlog::level::off : spdlog::level::from_str(level));
  }
  std::mutex mutex;
  spdlog::logger logger{"tstore", std::make_shared<spdlog::sinks::stderr_sink_st>()};
};

spdlog::level::level_enum to_spdlog(LogLevel level) {
  switch (level) {
    case LogLevel::debug: return spdlog::level::debug;
    case LogLevel::info: return spdlog::level::info;
    default: return spdlog::level::warn;
  }
}

}  // namespace

bool log_enabled(LogLevel level) { return process_wide<Logger>().logger.should_log(to_spdlog(level)); }

void log_message(LogLevel level, std::string_view message) {
  auto& state = process_wide<Logger>();
  const std::lock_guard lock(state.mutex);
  state.logger.log(to_spdlog(level), message);
}

}  // namespace tstore
