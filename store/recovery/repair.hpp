// Putting a rebuilt index in place of a damaged one.
#pragma once

#include <tstore/repair.hpp>

#include "store/disk/folder.hpp"

namespace tstore {

[[nodiscard]] Repair repair_store(const Folder& folder, const RepairOptions& options);

}  // namespace tstore
