// When a request is tried again, and how long it waits first.
#pragma once

#include "tools/remote/http.hpp"

namespace tstore::remote {

/// Whether the same request may get a better reply.
[[nodiscard]] bool may_pass(const Reply& reply);

/// The wait after that many tries: a random half to all of a time that doubles, or what the server asks for.
[[nodiscard]] std::chrono::milliseconds pause_after(unsigned tries, const Reply& reply);

void sleep_unless_stopped(std::chrono::milliseconds time, const std::stop_token& stop);

}  // namespace tstore::remote
