// Reading, writing and resizing, on either kind of storage. Each checks its arguments before it changes anything.
#pragma once

#include "store/commit/draft.hpp"

namespace tstore {

/// `destination` is called once the result's shape is known.
void read_elements(GenerationReader& reader, const Descriptor& tensor, const Selection& selection, Cast cast,
                   FunctionRef<View(const Shape&)> destination);
/// The same into new memory.
[[nodiscard]] View read_new(GenerationReader& reader, const Descriptor& tensor, const Selection& selection,
                            const ReadOptions& options);

// For a selection that is read in parts, in this order.
[[nodiscard]] Resolved resolve_for_reading(GenerationReader& reader, const Descriptor& tensor,
                                           const Selection& selection);
/// Makes a transaction depend on them, as a read does.
void rely_on_elements(GenerationReader& reader, const Descriptor& tensor, const Resolved& selection);
/// Throws Corrupt if it takes all of a constant mapped tensor that fails its checksum.
void verify_if_whole(GenerationReader& reader, const Descriptor& tensor, const Resolved& selection);
/// One box of the result of a selection that has no mask.
[[nodiscard]] View read_part(GenerationReader& reader, const Descriptor& tensor, const Resolved& selection,
                             const Box& box);

/// The boxes outside which all is the fill value, in C order.
void for_each_written_box(GenerationReader& reader, const Descriptor& tensor, FunctionRef<void(const Box&)> visit);
/// Throws Corrupt if a constant mapped tensor fails its checksum.
void verify_if_checksummed(GenerationReader& reader, const Descriptor& tensor);
/// As Tensor::equals.
[[nodiscard]] bool has_elements(GenerationReader& reader, const Descriptor& tensor, const View& elements);

/// For a mapped tensor that can change, outside any transaction.
void write_in_place(Connection& connection, const Descriptor& tensor, const Selection& selection, const View& source,
                    Cast cast);
void write_elements(Draft& draft, const Descriptor& tensor, const Selection& selection, const View& source, Cast cast,
                    bool skip_equal = false);
/// For a selection and values that have been checked. Returns whether it wrote anything.
bool write_resolved(Draft& draft, TensorEdit& edit, const Resolved& selection, const View& source,
                    bool skip_equal = false);
/// Returns the first new row. Unless `is_only_change` of the tensor in this call, the rows do not go to its tail.
std::int64_t append_rows(Draft& draft, const Descriptor& tensor, const View& data, Cast cast,
                         bool is_only_change = true);
void resize_tensor(Draft& draft, const Descriptor& tensor, const Shape& shape);
void freeze_tensor(Draft& draft, const Descriptor& tensor);
/// Takes the tensor's length lock, and returns the tensor with the shape that it will then keep until the commit.
DescriptorPointer lock_length(Draft& draft, const Descriptor& tensor);
/// Throws ReadOnly for a constant tensor, unless it is neither committed nor sealed.
void check_changeable(const Descriptor& tensor);

}  // namespace tstore
