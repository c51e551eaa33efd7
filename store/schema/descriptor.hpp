// What a tensor is, apart from its elements and attributes.
#pragma once

#include <tstore/reports.hpp>

#include "index/records.hpp"
#include "index/transaction.hpp"
#include "store/schema/id.hpp"

namespace tstore {

/// A chunked tensor's last rows, where small appends have left them in the index. They lie in one chunk, which spans
/// whole rows, and hide what its record has there.
struct Tail {
  std::int64_t first_row = 0;
  std::uint32_t rows = 0;
  std::uint32_t appends = 0;

  explicit operator bool() const { return rows != 0; }
  bool operator==(const Tail&) const = default;
};

struct Descriptor {
  [[nodiscard]] static Descriptor decode(Id id, Generation birth, std::string_view record);
  [[nodiscard]] std::string encode() const;
  [[nodiscard]] TensorInfo info() const;
  /// The constant tensor that stands for this mapped one at a tag of that generation.
  [[nodiscard]] Descriptor as_copy(const index::Copy& copy, Generation tagged) const;
  /// For a mapped tensor.
  [[nodiscard]] Id file() const { return copy_file != 0 ? copy_file : id; }

  [[nodiscard]] bool mapped() const { return storage == Storage::mapped; }
  [[nodiscard]] bool is_ragged() const { return values != 0; }
  [[nodiscard]] Bytes fill_bytes() const { return Bytes(fill_value).first(item_size(dtype)); }
  [[nodiscard]] View fill_view() const { return View(View::Memory{.data = fill_value.data(), .dtype = dtype}); }
  [[nodiscard]] bool fills_with_zero_bytes() const { return fill_value == decltype(fill_value){}; }
  [[nodiscard]] std::uint64_t nbytes() const { return byte_count(shape, item_size(dtype)); }
  /// Of one position on a chunk's first axis.
  [[nodiscard]] std::size_t chunk_row_bytes() const { return byte_count(chunks, item_size(dtype)) / chunks[0]; }
  /// The key of the chunk that the tail lies in. Empty if there is no tail.
  [[nodiscard]] std::string tail_chunk() const;
  /// Whether a snapshot or transaction can hold its elements still.
  [[nodiscard]] bool versioned() const { return !mapped() || constant; }

  Id id = 0;
  std::string name;
  DType dtype = DType::uint8;
  Storage storage = Storage::chunked;
  Shape shape;
  Shape chunks;
  std::string codec;
  std::array<std::byte, 16> fill_value{};
  std::vector<std::string> dims;
  bool persistent = true;
  bool constant = false;
  /// The last commit that changed the tensor.
  Generation generation = 0;
  /// The last commit that shrank or restored it. A write planned before that cannot be merged.
  Generation reset = 0;
  /// The size of its chunk records.
  std::uint64_t stored_bytes = 0;
  /// Of a constant mapped tensor's elements.
  std::uint64_t content_checksum = 0;
  Tail tail;
  /// A ragged tensor is stored as two. This one has the name and holds the spans: int64, with one more axis for the
  /// start and stop of each cell in the tensor `values`. That one has values_name(), which no user can see or give.
  Id values = 0;
  /// Of such a tensor: text, bytes, or the type of its values.
  DType cell_type = DType::uint8;
  /// Set only in a draft, for a new constant mapped tensor that has its checksum already and so can no longer change.
  bool is_sealed = false;
  /// Set only by as_copy().
  Id copy_file = 0;
};
using DescriptorPointer = std::shared_ptr<const Descriptor>;

inline constexpr std::string_view values_prefix = "\x01";
[[nodiscard]] inline std::string values_name(std::string_view name) { return std::string(values_prefix).append(name); }
[[nodiscard]] inline bool is_values_name(std::string_view name) { return name.starts_with(values_prefix); }
/// The name by which users know the tensor that has this one.
[[nodiscard]] inline std::string_view shown_name(std::string_view name) {
  return name.substr(is_values_name(name) ? values_prefix.size() : 0);
}

/// Null if the generation does not see the tensor.
[[nodiscard]] DescriptorPointer find_descriptor(const index::Transaction& transaction, Id id, Generation generation);

/// Whether a payload of one means the same elements in the other.
[[nodiscard]] bool decodes_alike(const Descriptor& a, const Descriptor& b);

}  // namespace tstore
