// Mapping a file, for callers that can make do with less.
#pragma once

#include <cerrno>

#include "mmap/base/fail.hpp"
#include "mmap/mapping.hpp"

namespace tstore {

/// Throws NoSpace if the process is out of addresses.
[[nodiscard]] inline std::shared_ptr<const Mapping> map_or_no_space(const File& file, std::uint64_t size,
                                                                    Mapping::Access access) {
  try {
    return std::make_shared<const Mapping>(file, size, access);
  } catch (const IoError& error) {
    if (error.code() != std::errc::not_enough_memory) throw;
    throw NoSpace(fmt::format("cannot map {} bytes of '{}': the process has too few addresses left; see `ulimit -v`",
                              size, file.path().native()),
                  ENOMEM);
  }
}

}  // namespace tstore
