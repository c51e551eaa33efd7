#include "store/operations/ragged.hpp"

#include <numeric>

#include "mmap/base/text.hpp"
#include "store/chunked/chunk_record.hpp"
#include "store/chunked/reader.hpp"
#include "store/operations/elements.hpp"
#include "store/plan/blocks.hpp"
#include "store/schema/checks.hpp"
#include "store/schema/ragged_parts.hpp"

namespace tstore {
namespace {

/// The same selection on the spans.
Resolved resolve_cells(const Selection& selection, const Descriptor& tensor) {
  Resolved resolved = resolve(selection, shape_of_cells(tensor.shape));
  resolved.ranges.push_back({resolved.tensor_shape.size(), {0, 1, 2}, resolved.result_shape.size()});
  resolved.tensor_shape.push_back(2);
  resolved.result_shape.push_back(2);
  return resolved;
}

View read_spans(GenerationReader& reader, const Descriptor& tensor, const Resolved& selection) {
  reader.note_extents(tensor, selection.extent_axes);
  View spans = View::uninitialized(DType::int64, selection.result_shape);
  read_chunked(reader, tensor, selection, spans, Cast::checked);
  return spans;
}

std::span<const Run> runs_in(const View& spans) {
  return {reinterpret_cast<const Run*>(spans.data()), static_cast<std::size_t>(spans.size() / 2)};
}

bool is_within(const Run& span, const Descriptor& values) {
  return span.start >= 0 && span.start <= span.stop && span.stop <= values.shape[0];
}

/// Joins it to the last if it goes on from there.
void add_run(std::vector<Run>& runs, const Run& run) {
  if (run.start == run.stop) return;
  if (!runs.empty() && runs.back().stop == run.start) {
    runs.back().stop = run.stop;
  } else {
    runs.push_back(run);
  }
}

View used_values(const RaggedArray& cells) {
  return cells.values.slice(0, {cells.offsets.front(), cells.offsets.back()});
}

void check_cells_of(Draft& draft, const Descriptor& tensor, const RaggedArray& cells, Cast cast) {
  check_cells(cells, tensor.cell_type, Shape(std::span(values_of(draft, tensor)->shape).subspan(1)), cast);
}

/// Every change takes both length locks in this order, so the spans that it then reads are the newest.
DescriptorPointer lock_parts(Draft& draft, const Descriptor& tensor) {
  lock_length(draft, *values_of(draft, *lock_length(draft, tensor)));
  DescriptorPointer locked = draft.descriptor(tensor.id);
  if (!locked) fail<NotFound>("it has been deleted");
  check_changeable(*locked);
  return locked;
}

/// The cells broadcast to `shape`, with no values but those that they show. Nothing if they are so already. No two
/// spans may share values, since those are erased with either.
std::optional<RaggedArray> spread_over(const RaggedArray& cells, const Shape& shape) {
  const std::int64_t any = 0;
  static_cast<void>(
      View(View::Memory{.data = &any, .shape = cells.shape, .strides = Shape::filled(cells.shape.size(), 0)})
          .broadcast_to(shape));
  bool hides_values = false;
  for (std::int64_t i = 0; i < std::ssize(cells.missing); ++i)
    hides_values |= cells.missing[i] && cells.offsets[i] != cells.offsets[i + 1];
  if (cells.size() == element_count(shape) && !hides_values) return std::nullopt;

  std::vector<std::int64_t> numbers(cells.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  RaggedBuilder builder(cells.values.dtype(), Shape(std::span(cells.values.shape()).subspan(1)));
  for (const std::int64_t i : View(numbers).reshape(cells.shape).broadcast_to(shape).to_vector<std::int64_t>())
    cells.is_missing(i) ? builder.add_text(std::nullopt) : builder.add_row(cells.row(i));
  return builder.finish(shape);
}

/// Returns the spans that the cells then have.
View append_values(Draft& draft, const Descriptor& tensor, const RaggedArray& cells, bool is_only_change) {
  const View values = used_values(cells);
  const std::int64_t first =
      values.shape()[0] == 0 ? 0
                             : append_rows(draft, *values_of(draft, tensor), values, Cast::saturate, is_only_change);
  const std::int64_t shift = first - cells.offsets.front();
  View spans = View::uninitialized(DType::int64, with_last(cells.shape, 2));
  auto* next = reinterpret_cast<Run*>(spans.mutable_data());
  for (std::int64_t i = 0; i < cells.size(); ++i) {
    const bool is_empty = cells.offsets[i] == cells.offsets[i + 1];
    next[i] = cells.is_missing(i) ? Run{missing_span, missing_span}
              : is_empty          ? Run{0, 0}
                                  : Run{cells.offsets[i] + shift, cells.offsets[i + 1] + shift};
  }
  return spans;
}

std::vector<Run> replaced_runs(Draft& draft, const Descriptor& tensor, const Resolved& selection) {
  std::vector<Run> runs;
  try {
    const View spans = read_spans(draft, tensor, selection);
    for (const Run& span : runs_in(spans)) add_run(runs, span);
  } catch (const Corrupt&) {
    runs.clear();  // Overwriting is how users mend damaged spans. Their values stay behind.
  }
  return runs;
}

/// From a row on, and chunk by chunk.
void for_each_written_span(GenerationReader& reader, const Descriptor& tensor, std::int64_t first_row,
                           FunctionRef<void(const Shape&, const Run&)> visit) {
  const ChunkFormat format(tensor);
  reader.for_each_written(tensor, first_row / tensor.chunks[0], [&](std::span<const std::string> keys) {
    for (const std::string& key : keys) {
      const Box box = format.region(format.coordinates(key));
      const View spans = read_new(reader, tensor, Selection(box), {});
      const Shape extents = shape_of_cells(box.shape);
      Shape offset = Shape::filled(extents.size(), 0);
      for (const Run& span : runs_in(spans)) {
        Shape position = offset;
        for (std::size_t axis = 0; axis < offset.size(); ++axis) position[axis] += box.origin[axis];
        visit(position, span);
        advance(offset, extents);
      }
    }
  });
}

std::vector<Run> runs_outside(Draft& draft, const Descriptor& tensor, const Shape& outer) {
  const auto keeps_from = [&](std::size_t axis) {
    return std::equal(outer.begin() + axis, outer.end(), tensor.shape.begin() + axis, std::greater_equal());
  };
  std::vector<Run> runs;
  if (keeps_from(0)) return runs;
  try {
    for_each_written_span(draft, tensor, keeps_from(1) ? outer[0] : 0, [&](const Shape& position, const Run& span) {
      if (!std::ranges::equal(position, outer, std::less())) add_run(runs, span);
    });
  } catch (const Corrupt&) {  // NOLINT(bugprone-empty-catch): a shrink may cut off damaged spans, whose values stay.
  }
  return runs;
}

/// With the fill value in their place, they take next to no room, and a chunk that has no others takes none.
void erase_values(Draft& draft, const Descriptor& tensor, std::vector<Run> runs) {
  std::ranges::sort(runs, {}, &Run::start);
  const DescriptorPointer values = values_of(draft, tensor);
  std::vector<Run> joined;
  for (const Run& run : runs) {
    if (is_within(run, *values) && (joined.empty() || joined.back().stop <= run.start)) add_run(joined, run);
  }
  for (const auto [start, stop] : joined)
    write_elements(draft, *values, {Slice{start, stop}}, values->fill_view(), Cast::checked);
}

}  // namespace

DescriptorPointer values_of(GenerationReader& reader, const Descriptor& tensor) {
  DescriptorPointer values = reader.descriptor(tensor.values);
  if (!values && !tensor.persistent) fail<NotFound>("it has been deleted");
  if (!values) fail<Corrupt>("the index has lost the values of {}; run `tstore repair`", quote(tensor.name));
  return values;
}

TensorInfo info_of(GenerationReader& reader, const Descriptor& tensor) {
  return tensor.is_ragged() ? ragged_info(tensor, *values_of(reader, tensor)) : tensor.info();
}

RaggedArray read_cells(GenerationReader& reader, const Descriptor& tensor, const Selection& selection) {
  const DescriptorPointer values = values_of(reader, tensor);
  const View spans = read_spans(reader, tensor, resolve_cells(selection, tensor));
  RaggedArray cells{shape_of_cells(spans.shape()), values->fill_view(), {0}, {}};
  const std::span<const Run> all = runs_in(spans);
  cells.offsets.reserve(all.size() + 1);
  std::vector<Run> runs;
  for (const Run& span : all) {
    if (span.start == missing_span && span.stop == missing_span) {
      cells.missing.resize(all.size());
      cells.missing[cells.size()] = true;
    } else if (!is_within(span, *values)) {
      fail<Corrupt>("the span at {} of the selection runs from {} to {}, and there are {} values",
                    cells.position_of(cells.size()), span.start, span.stop, values->shape[0]);
    }
    add_run(runs, span);
    cells.offsets.push_back(cells.offsets.back() + span.stop - span.start);
  }
  Shape shape = values->shape;
  shape[0] = cells.offsets.back();
  cells.values = View::uninitialized(values->dtype, shape);
  read_runs(reader, *values, runs, cells.values.mutable_data());
  return cells;
}

View read_lengths(GenerationReader& reader, const Descriptor& tensor, const Selection& selection) {
  const View spans = read_spans(reader, tensor, resolve_cells(selection, tensor));
  View lengths = View::uninitialized(DType::int64, shape_of_cells(spans.shape()));
  std::ranges::transform(runs_in(spans), lengths.span<std::int64_t>().begin(),
                         [](const Run& span) { return span.start == missing_span ? -1 : span.stop - span.start; });
  return lengths;
}

void check_cells(const RaggedArray& cells, DType cell_type, const Shape& inner, Cast cast) {
  if (cells.size() != element_count(cells.shape) ||
      (!cells.missing.empty() && std::ssize(cells.missing) != cells.size()))
    fail<InvalidArgument>("{} offsets and {} flags do not describe cells of shape {}", cells.offsets.size(),
                          cells.missing.size(), to_string(cells.shape));
  const Shape& shape = cells.values.shape();
  if (shape.empty() || !std::ranges::equal(std::span(shape).subspan(1), inner))
    fail<InvalidArgument>("its rows have shape {}, and the new values have {}", to_string(with_first(ragged, inner)),
                          to_string(shape));
  for (std::int64_t i = 0; i < cells.size(); ++i) {
    const std::int64_t start = cells.offsets[i];
    const std::int64_t stop = cells.offsets[i + 1];
    if (start < 0 || stop < start || stop > shape[0])
      fail<InvalidArgument>("the span at {} runs from {} to {}, and there are {} values", cells.position_of(i), start,
                            stop, shape[0]);
    if (!is_string(cell_type)) continue;
    if (const auto text = cells.text(i); text && cell_type == DType::text && !is_utf8(*text))
      fail<InvalidArgument>("the text at {} is not UTF-8: {:.100}; decode it, or store it as bytes",
                            cells.position_of(i), quote(*text));
  }
  if (cast == Cast::checked && !is_string(cell_type) && cells.size() > 0) check_cast(used_values(cells), cell_type);
}

void write_cells(Draft& draft, const Descriptor& tensor, const Selection& selection, const RaggedArray& cells,
                 Cast cast) {
  check_cells_of(draft, tensor, cells, cast);
  const DescriptorPointer locked = lock_parts(draft, tensor);
  const Resolved resolved = resolve_cells(selection, *locked);
  const Shape shape = shape_of_cells(resolved.result_shape);
  const std::optional<RaggedArray> spread = spread_over(cells, shape);
  if (element_count(shape) == 0) return;
  erase_values(draft, *locked, replaced_runs(draft, *locked, resolved));
  const View spans = append_values(draft, *locked, spread ? *spread : cells, false);
  write_resolved(draft, draft.edit(*locked, Action::write), resolved, spans.reshape(resolved.result_shape));
}

std::int64_t append_cells(Draft& draft, const Descriptor& tensor, const RaggedArray& cells, Cast cast) {
  check_cells_of(draft, tensor, cells, cast);
  const DescriptorPointer locked = lock_parts(draft, tensor);
  const Shape outer = shape_of_cells(locked->shape);
  if (outer.empty()) fail<InvalidArgument>("it has no axis to append along");
  const Shape row = Shape(std::span<const std::int64_t>(outer).subspan(1));
  if (cells.shape != row && !same_rows(cells.shape, outer))
    fail<InvalidArgument>("it has cells of shape {}, and the new ones have {}; all extents but the first must agree",
                          to_string(outer), to_string(cells.shape));
  const std::optional<RaggedArray> spread = spread_over(cells, cells.shape);
  return append_rows(draft, *locked, append_values(draft, *locked, spread ? *spread : cells, true), Cast::checked);
}

void resize_cells(Draft& draft, const Descriptor& tensor, const Shape& shape) {
  const DescriptorPointer locked = lock_parts(draft, tensor);
  const Shape before = info_of(draft, *locked).shape;
  const Shape outer = outer_shape(shape);
  if (shape.size() != before.size() || outer.size() != outer_shape(before).size() ||
      inner_shape(shape) != inner_shape(before))
    fail<InvalidArgument>("shape {} cannot become {}: only the axes that index its cells can change", to_string(before),
                          to_string(shape));
  check_shape(with_last(outer, 2), DType::int64);
  erase_values(draft, *locked, runs_outside(draft, *locked, outer));
  resize_tensor(draft, *locked, with_last(outer, 2));
}

std::vector<Box> cells_with_values_in(GenerationReader& reader, const Descriptor& tensor,
                                      std::span<const Box> damaged) {
  std::vector<std::size_t> order(damaged.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end_of = [&](std::size_t i) { return damaged[i].origin[0] + damaged[i].shape[0]; };
  std::ranges::sort(order, {}, end_of);
  const Shape ones = Shape::filled(tensor.shape.size() - 1, 1);
  std::vector<Box> found(damaged.size());
  for_each_written_span(reader, tensor, 0, [&](const Shape& position, const Run& span) {
    for (auto i = std::ranges::upper_bound(order, span.start, {}, end_of);
         i != order.end() && damaged[*i].origin[0] < span.stop; ++i) {
      Box& box = found[*i];
      if (box.origin.empty()) box = {position, ones};
      for (std::size_t axis = 0; axis < position.size(); ++axis) {
        const std::int64_t end = std::max(box.origin[axis] + box.shape[axis], position[axis] + 1);
        box.origin[axis] = std::min(box.origin[axis], position[axis]);
        box.shape[axis] = end - box.origin[axis];
      }
    }
  });
  return found;
}

}  // namespace tstore
