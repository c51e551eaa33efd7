// All of tstore's core.
#pragma once

#include <tstore/error.hpp>
#include <tstore/store.hpp>

namespace tstore {

/// The library's version, as "major.minor.patch".
[[nodiscard]] std::string_view version();

}  // namespace tstore
