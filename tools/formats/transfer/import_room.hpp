// Creating and growing the tensors that an import's arrays go to.
#pragma once

#include "tools/formats/transfer/import_plan.hpp"

namespace tstore::formats {

/// Checks that each array fits the store, notes its place and fitting in the plan, and merges the files' metadata.
/// It copies no element, and may run again in another transaction.
void make_room_for(ImportPlan& plan, const Transaction& transaction);

}  // namespace tstore::formats
