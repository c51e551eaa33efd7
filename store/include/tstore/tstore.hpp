// All of tstore's core.
#pragma once

#include <tstore/buffer.hpp>
#include <tstore/checks.hpp>
#include <tstore/codec.hpp>
#include <tstore/error.hpp>
#include <tstore/layout.hpp>
#include <tstore/ragged.hpp>
#include <tstore/repair.hpp>
#include <tstore/store.hpp>
#include <tstore/time.hpp>
#include <tstore/workspace.hpp>

namespace tstore {

/// The library's version, as "major.minor.patch".
[[nodiscard]] std::string_view version();

}  // namespace tstore
