// Saying in an error which call failed.
#pragma once

#include <string>

#include "mmap/base/function_ref.hpp"

namespace tstore {

/// Runs `work`, and adds "cannot <action> '<name>'" to any tstore error or std::bad_alloc that it throws.
void with_error_context(std::string_view action, FunctionRef<std::string()> name, FunctionRef<void()> work);

}  // namespace tstore
