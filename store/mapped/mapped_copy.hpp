// Copying and comparing the elements of mapped tensors' files, which must be of one size.
#pragma once

#include "store/mapped/mapped_file.hpp"

namespace tstore {

/// Called with the size of each block. It may throw.
using BlockCallback = FunctionRef<void(std::uint64_t)>;

/// Returns the checksum of what it copied, which is as found if someone is writing.
std::uint64_t copy_file_elements(const File& from, const File& to, std::uint64_t bytes, BlockCallback on_block);

/// Whether `constant` is sound, and has the elements that `other` has. It stops at the first difference.
[[nodiscard]] bool has_same_elements(Connection& connection, const Descriptor& constant, const Descriptor& other);

}  // namespace tstore
