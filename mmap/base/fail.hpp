// Throwing errors with formatted messages.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include <tstore/error.hpp>

namespace tstore {

template <class Kind, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Kind(fmt::format(format, std::forward<Args>(args)...));
}

/// Throws the kind of error that an errno value stands for, as "cannot <action> '<subject>': <reason>".
[[noreturn]] void fail_system(int error, std::string_view action, std::string_view subject);

}  // namespace tstore
