// Giving a fuzzer's bytes to a format's reader.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tstore::testing {

/// Opens the bytes as a file in the format of that name, and reads the start of each member in small windows. An Error
/// is a right answer; any other exception, or a window of the wrong shape or type, aborts.
int read_all(const char* format, const std::uint8_t* data, std::size_t size);

}  // namespace tstore::testing
