// Diagnostics on standard error. Silent unless TSTORE_LOG names a level: debug, info or warn.
#pragma once

#include <fmt/core.h>

#include <string_view>

namespace tstore {

enum class LogLevel { debug, info, warn };

[[nodiscard]] bool log_enabled(LogLevel level);
void log_message(LogLevel level, std::string_view message);

template <class... Args>
void log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
  if (log_enabled(level)) log_message(level, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tstore
