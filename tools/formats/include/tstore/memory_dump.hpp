// Allocator dumps as protobuf, in the messages of TensorFlow's bfc_memory_map.proto.
//
// Reading skips unknown fields and throws Corrupt for malformed bytes. The "delimited" form is any number of messages,
// each after its length.
#pragma once

#include <span>
#include <string_view>

#include <tstore/error.hpp>
#include <tstore/memory.hpp>

namespace tstore {

/// Throws InvalidArgument for a name that is not UTF-8.
[[nodiscard]] std::string to_protobuf(const MemoryDump& dump);
[[nodiscard]] std::string to_protobuf(const BinSummary& bin);
[[nodiscard]] std::string to_delimited_protobuf(std::span<const MemoryDump> dumps);
[[nodiscard]] std::string to_delimited_protobuf(std::span<const BinSummary> bins);

/// Requires the statistics. Writers put them last, so a dump that was cut anywhere is refused.
[[nodiscard]] MemoryDump parse_memory_dump(std::string_view bytes);
/// Bytes that were cut between two fields are valid, and the lost fields read as 0. The delimited form tells.
[[nodiscard]] BinSummary parse_bin_summary(std::string_view bytes);
[[nodiscard]] std::vector<MemoryDump> parse_delimited_memory_dumps(std::string_view bytes);
[[nodiscard]] std::vector<BinSummary> parse_delimited_bin_summaries(std::string_view bytes);

}  // namespace tstore
