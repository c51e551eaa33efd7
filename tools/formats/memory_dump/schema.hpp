// The field numbers of TensorFlow's bfc_memory_map.proto, for both reading and writing.
#pragma once

#include <concepts>
#include <type_traits>

#include <tstore/memory.hpp>

namespace tstore::formats {

/// Calls `visit(number, member)` for each field of a message, in the order of the numbers.
template <class Message, class Visit>
void for_each_field(Message& message, const Visit& visit) {
  using Type = std::remove_const_t<Message>;
  if constexpr (std::same_as<Type, BinSummary>) {
    visit(1, message.bin);
    visit(2, message.total_bytes_in_use);
    visit(3, message.total_bytes_in_bin);
    visit(4, message.total_chunks_in_use);
    visit(5, message.total_chunks_in_bin);
  } else if constexpr (std::same_as<Type, MemoryChunk>) {
    visit(1, message.address);
    visit(2, message.size);
    visit(3, message.requested_size);
    visit(4, message.bin);
    visit(5, message.op_name);
    visit(6, message.freed_at_count);
    visit(7, message.action_count);
    visit(8, message.in_use);
    visit(9, message.step_id);
  } else if constexpr (std::same_as<Type, MemorySample>) {
    visit(1, message.action_count);
    visit(2, message.size);
  } else if constexpr (std::same_as<Type, AllocatorStats>) {
    visit(1, message.num_allocs);
    visit(2, message.bytes_in_use);
    visit(3, message.peak_bytes_in_use);
    visit(4, message.largest_alloc_size);
    visit(5, message.fragmentation_metric);
  } else {
    visit(1, message.allocator_name);
    visit(2, message.bins);
    visit(3, message.chunks);
    visit(4, message.samples);
    visit(5, message.stats);
  }
}

}  // namespace tstore::formats
