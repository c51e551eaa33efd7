#include "store/operations/elements.hpp"

#include "mmap/base/parallel.hpp"
#include "store/chunked/chunk_record.hpp"
#include "store/chunked/reader.hpp"
#include "store/commit/committer.hpp"
#include "store/commit/mapped_sync.hpp"
#include "store/commit/staging.hpp"
#include "store/mapped/mapped_file.hpp"
#include "store/mapped/mapped_io.hpp"
#include "store/plan/block_grid.hpp"
#include "store/plan/boxes.hpp"
#include "store/runtime/overlap.hpp"
#include "store/schema/checks.hpp"

namespace tstore {
namespace {

/// No selected element lies before this position on the first axis.
std::int64_t first_row(const Resolved& selection) {
  if (selection.ranges.empty() || selection.ranges[0].axis != 0) return 0;
  const auto [start, step, count] = selection.ranges[0].positions;
  return count == 0 ? selection.tensor_shape[0] : std::min(start, start + (count - 1) * step);
}

Resolved check_write(const Descriptor& tensor, const Selection& selection, const View& source, Cast cast) {
  check_changeable(tensor);
  Resolved resolved = resolve(selection, tensor.shape);
  static_cast<void>(source.broadcast_to(resolved.result_shape));
  if (cast == Cast::checked) check_cast(source, tensor.dtype);
  return resolved;
}

/// A difference is most often in the first bytes, so those go first and alone.
bool are_equal_bytes(Connection& connection, Bytes a, Bytes b) {
  constexpr std::size_t part_bytes = 1 << 20;
  const auto equal_part = [&](std::size_t start, std::size_t size) {
    return text_of(a).substr(start, size) == text_of(b).substr(start, size);
  };
  std::atomic<bool> equal = equal_part(0, page_bytes);
  const std::uint64_t caller = thread_number();
  parallel_for(equal ? (a.size() + part_bytes - 1) / part_bytes : 0, connection.threads, [&](std::size_t part) {
    if (thread_number() == caller) connection.check_interrupt();
    if (equal && !equal_part(part * part_bytes, part_bytes)) equal = false;
  });
  return equal;
}

bool shape_is_outdated(const Draft& draft, Id tensor) {
  if (newest_generation(draft.store()) == draft.generation()) return false;
  const IndexRead read(draft.store());
  const DescriptorPointer newest = find_descriptor(read.transaction, tensor, index::now);
  const DescriptorPointer base = find_descriptor(read.transaction, tensor, draft.generation());
  return !newest || newest->shape != base->shape || newest->reset != base->reset || newest->constant != base->constant;
}

/// New elements of a mapped tensor are zero bytes.
TensorEdit& set_shape(Draft& draft, const Descriptor& before, const Shape& shape, Action action) {
  TensorEdit& edit = draft.edit(before, action);
  edit.change([&](Descriptor& changed) { changed.shape = shape; });
  if (before.mapped()) {
    const WritePermit permit(draft.connection, before);
    MappedFile(draft.connection, *edit.current).grow_from(before.nbytes());
  }
  return edit;
}

}  // namespace

bool write_resolved(Draft& draft, TensorEdit& edit, const Resolved& selection, const View& source, bool skip_equal) {
  if (element_count(selection.result_shape) == 0) return false;
  std::optional reach = whole_of(selection.tensor_shape);
  if (edit.current->mapped()) {
    write_mapped(draft.connection, *edit.current, selection, source);
  } else {
    reach = stage_write(draft, edit, selection, source, skip_equal);
  }
  if (reach) widen(edit.written, overlap_of(bounds_of(selection), *reach));
  return reach.has_value();
}

DescriptorPointer lock_length(Draft& draft, const Descriptor& tensor) {
  if (tensor.generation != 0) {
    if (!draft.length_locks.try_acquire(draft.store(), tensor.id)) {
      // A pin would make each commit meanwhile keep what it replaces.
      const bool starts_anew = draft.is_one_call() && draft.empty();
      if (starts_anew) draft.unpin();
      draft.length_locks.acquire(draft.connection, tensor);
      if (starts_anew) draft.move_to(Pin::newest(draft.store()));
    }
    if (shape_is_outdated(draft, tensor.id)) rebase(draft);
  }
  DescriptorPointer locked = draft.descriptor(tensor.id);
  if (!locked) fail<NotFound>("it has been deleted");
  return locked;
}

void check_changeable(const Descriptor& tensor) {
  if (tensor.constant && (tensor.generation != 0 || tensor.is_sealed))
    fail<ReadOnly>("it is constant; copy it to get one that can change");
}

Resolved resolve_for_reading(GenerationReader& reader, const Descriptor& tensor, const Selection& selection) {
  Resolved resolved = resolve(selection, tensor.shape);
  reader.check_elements_visible(tensor, first_row(resolved));
  reader.note_extents(tensor, resolved.extent_axes);
  return resolved;
}

void rely_on_elements(GenerationReader& reader, const Descriptor& tensor, const Resolved& selection) {
  if (tensor.mapped() || reader.is_committed()) return;
  for_each_plan(selection, tensor.chunks, item_size(tensor.dtype), Shape::filled(selection.result_shape.size(), 0),
                [&](const PlanPointer& plan) { reader.note_read(tensor, plan); });
}

void verify_if_whole(GenerationReader& reader, const Descriptor& tensor, const Resolved& selection) {
  if (element_count(selection.result_shape) >= element_count(tensor.shape)) verify_if_checksummed(reader, tensor);
}

void read_elements(GenerationReader& reader, const Descriptor& tensor, const Selection& selection, Cast cast,
                   FunctionRef<View(const Shape&)> destination) {
  Resolved resolved = resolve_for_reading(reader, tensor, selection);
  const View memory = destination(resolved.result_shape);
  detach_indices(resolved, extent_of(memory), reader.connection);
  if (!tensor.mapped()) return read_chunked(reader, tensor, resolved, memory, cast);
  verify_if_whole(reader, tensor, resolved);
  read_mapped(reader.connection, tensor, resolved, memory, cast);
}

View read_part(GenerationReader& reader, const Descriptor& tensor, const Resolved& selection, const Box& box) {
  View part = View::uninitialized(tensor.dtype, box.shape);
  tensor.mapped() ? read_mapped(reader.connection, tensor, crop(selection, box), part, Cast::checked)
                  : read_chunked(reader, tensor, crop(selection, box), part, Cast::checked);
  return part;
}

View read_new(GenerationReader& reader, const Descriptor& tensor, const Selection& selection,
              const ReadOptions& options) {
  std::optional<View> result;
  if (tensor.mapped() && !options.dtype) result = try_read_small_row(reader, tensor, selection);
  if (result) return std::move(*result);
  read_elements(reader, tensor, selection, options.cast, [&](const Shape& shape) {
    return result.emplace(View::uninitialized(options.dtype.value_or(tensor.dtype), shape));
  });
  return std::move(*result);
}

void for_each_written_box(GenerationReader& reader, const Descriptor& tensor, FunctionRef<void(const Box&)> visit) {
  reader.note_extents(tensor, all_axes);
  if (tensor.nbytes() == 0) return;
  if (tensor.mapped()) return visit({Shape::filled(tensor.shape.size(), 0), tensor.shape});
  const ChunkFormat format(tensor);
  reader.for_each_written(tensor, 0, [&](std::span<const std::string> keys) {
    for (const std::string& key : keys) visit(format.region(format.coordinates(key)));
  });
}

void verify_if_checksummed(GenerationReader& reader, const Descriptor& tensor) {
  if (reader.has_checksum(tensor)) MappedFile(reader.connection, tensor).verify_checksum();
}

void write_in_place(Connection& connection, const Descriptor& tensor, const Selection& selection, const View& source,
                    Cast cast) {
  const Resolved resolved = check_write(tensor, selection, source, cast);
  if (tensor.persistent) connection.note_written(tensor.id);
  write_mapped(connection, tensor, resolved, source);
}

bool has_elements(GenerationReader& reader, const Descriptor& tensor, const View& elements) try {
  constexpr std::int64_t block_bytes = 4 << 20;
  const Resolved all = resolve_for_reading(reader, tensor, {});
  if (tensor.dtype != elements.dtype() || tensor.shape != elements.shape()) return false;
  const auto is_packed = [](const View& view) { return view.contiguous() && view.byte_order() == std::endian::native; };
  if (tensor.mapped() && is_packed(elements))
    return are_equal_bytes(reader.connection,
                           MappedFile(reader.connection, tensor).elements(Mapping::Access::read).bytes,
                           extent_of(elements));
  const BlockGrid grid(all, tensor.chunks, block_bytes / static_cast<std::int64_t>(item_size(tensor.dtype)));
  for (std::int64_t number = 0; number < element_count(grid.counts()); ++number) {
    const Box box = grid.box(position_at(number, grid.counts()));
    const View given = is_packed(elements.crop(box)) ? elements.crop(box) : elements.crop(box).copy();
    if (!are_equal_bytes(reader.connection, extent_of(read_part(reader, tensor, all, box)), extent_of(given)))
      return false;
  }
  return true;
} catch (const Corrupt&) {
  return false;
}

void write_elements(Draft& draft, const Descriptor& tensor, const Selection& selection, const View& source, Cast cast,
                    bool skip_equal) {
  const Resolved resolved = check_write(tensor, selection, source, cast);
  draft.check_elements_visible(tensor, first_row(resolved));
  draft.note_extents(tensor, resolved.extent_axes);
  if (element_count(resolved.result_shape) == 0) return;
  const bool was_edited = draft.edits.contains(tensor.id);
  const bool wrote = write_resolved(draft, draft.edit(tensor, Action::write), resolved, source, skip_equal);
  if (skip_equal && !wrote && !was_edited) draft.edits.erase(tensor.id);
}

std::int64_t append_rows(Draft& draft, const Descriptor& tensor, const View& data, Cast cast, bool is_only_change) {
  if (tensor.shape.empty()) fail<InvalidArgument>("it has no axis to append along");
  Shape one_row = tensor.shape;
  one_row[0] = 1;
  const bool is_one_row = std::equal(one_row.begin() + 1, one_row.end(), data.shape().begin(), data.shape().end());
  const View rows = is_one_row ? data.broadcast_to(one_row) : data;
  if (cast == Cast::checked) check_cast(rows, tensor.dtype);
  const DescriptorPointer before = lock_length(draft, tensor);
  check_changeable(*before);
  if (!same_rows(rows.shape(), before->shape)) {
    fail<InvalidArgument>("it has shape {}, and the new rows have {}; all extents but the first must agree",
                          to_string(before->shape), to_string(data.shape()));
  }
  const std::int64_t first = before->shape[0];
  if (rows.shape()[0] == 0) return first;
  Shape shape = before->shape;
  if (__builtin_add_overflow(first, rows.shape()[0], &shape[0]))
    fail<InvalidArgument>("it cannot have {} more rows than {}", rows.shape()[0], first);
  check_shape(shape, before->dtype);
  TensorEdit& edit = set_shape(draft, *before, shape, Action::append);
  if (!is_only_change || !try_stage_in_tail(draft, edit, rows))
    write_resolved(draft, edit, resolve({Slice{first}}, shape), rows);
  Box added = whole_of(rows.shape());
  added.origin[0] = first;
  widen(edit.written, added);
  return first;
}

void resize_tensor(Draft& draft, const Descriptor& tensor, const Shape& shape) {
  if (shape.size() != tensor.shape.size())
    fail<InvalidArgument>("shape {} cannot become {}: the number of axes is fixed", to_string(tensor.shape),
                          to_string(shape));
  check_shape(shape, tensor.dtype);
  const DescriptorPointer before = lock_length(draft, tensor);
  check_changeable(*before);
  if (shape == before->shape) return;
  const bool shrinks = !std::equal(shape.begin(), shape.end(), before->shape.begin(), std::greater_equal());
  if (before->mapped() && (shrinks || !same_rows(shape, before->shape))) {
    fail<Unsupported>(
        "a mapped tensor can only grow along its first axis, so shape {} cannot become {}; copy it, or use chunked "
        "storage",
        to_string(before->shape), to_string(shape));
  }
  if (shrinks) {
    TensorEdit& edit = draft.edit(*before, Action::resize);
    edit.shrunk = true;
    stage_shrink(draft, edit, shape);
  }
  fold_tail(draft, draft.edit(*before, Action::resize));
  TensorEdit& edit = set_shape(draft, *before, shape, Action::resize);
  if (before->mapped() && !before->fills_with_zero_bytes())
    write_resolved(draft, edit, resolve({Slice{before->shape[0]}}, shape), before->fill_view());
}

void freeze_tensor(Draft& draft, const Descriptor& tensor) {
  const DescriptorPointer before = lock_length(draft, tensor);
  if (before->constant && before->generation == 0 && before->mapped() && !before->is_sealed)
    return seal_new_file(draft, draft.edits.at(before->id));
  if (before->constant) return;
  TensorEdit& edit = draft.edit(*before, Action::freeze);
  fold_tail(draft, edit);
  edit.change([](Descriptor& changed) { changed.constant = true; });
}

}  // namespace tstore
