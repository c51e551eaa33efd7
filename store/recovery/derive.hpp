// Making a sound index of what was found in a damaged one.
#pragma once

#include <tstore/reports.hpp>

#include "store/recovery/findings.hpp"

namespace tstore {

/// Puts in `index` what the newest generation and the tags see, with the bookkeeping that follows from it. Returns what
/// is lost or uncertain.
[[nodiscard]] std::vector<Damage> derive_index(Findings& findings, const Folder& store, index::Builder& index,
                                               FunctionRef<void()> check_interrupt);

}  // namespace tstore
