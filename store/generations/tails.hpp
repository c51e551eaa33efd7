// Reading the rows that small appends have left in the index.
#pragma once

#include "store/schema/descriptor.hpp"

namespace tstore {

/// In Table::tails, where the record is the rows' bytes.
[[nodiscard]] std::string tail_key(Id tensor, std::int64_t first_row);
[[nodiscard]] std::int64_t first_row_in(std::string_view tail_key);

/// The bytes of the tensor's tail, as of a generation that sees this version of it. Throws Corrupt unless they add up.
[[nodiscard]] std::string read_tail(const index::Transaction& transaction, const Descriptor& tensor,
                                    Generation generation);

/// Whether a tail makes the chunk's elements differ between two versions of its tensor.
[[nodiscard]] bool tail_differs(const Descriptor& before, const Descriptor& now, std::string_view chunk);

}  // namespace tstore
