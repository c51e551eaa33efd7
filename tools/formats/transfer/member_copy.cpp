#include "tools/formats/transfer/member_copy.hpp"

#include "buffers/view/copy.hpp"
#include "mmap/base/log.hpp"
#include "mmap/base/text.hpp"
#include "tools/formats/base/fields.hpp"
#include "tools/formats/transfer/conversion.hpp"

namespace tstore::formats {
namespace {

/// The member's wishes, on the axes of a region that it is broadcast to.
Sweep sweep_over(const Member& member, const Shape& shape) {
  Sweep sweep = member.sweep;
  if (sweep.block.empty()) return sweep;
  const std::size_t rank = member.sweep.block.size();
  sweep.block = Shape::filled(shape.size(), 1);
  for (std::size_t back = 1; back <= std::min(shape.size(), rank); ++back)
    sweep.block[shape.size() - back] = member.sweep.block[rank - back];
  return sweep;
}

void for_each_window(const MemberCopy& copy, const Box& part, Region::Visit visit) {
  const Member& member = copy.reader.contents().members[copy.index];
  copy.region.for_each_window_in(part, sweep_over(member, part.shape),
                                 std::max<std::int64_t>(window_bytes / member.element_bytes(), 1), visit);
}

/// The part of the member that is broadcast to a window of the region.
Box source_of(const MemberCopy& copy, const Box& window) {
  const Shape shape = outer_shape(copy.reader.contents().members[copy.index].shape);
  Box box{Shape::filled(shape.size(), 0), shape};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    box.origin[axis] = window.origin[axis + window.shape.size() - shape.size()];
    box.shape[axis] = window.shape[axis + window.shape.size() - shape.size()];
  }
  return box;
}

/// `visit` gets each part of the window that the reader gives, and where that lies in the member.
void read_cell_window(const MemberCopy& copy, Box window,
                      FunctionRef<void(const Selection&, const Box&, const RaggedArray&)> visit) {
  while (true) {
    Box box = source_of(copy, window);
    const RaggedArray cells = copy.reader.read_cells(copy.index, box);
    if (cells.shape == box.shape) return visit(copy.region.select(window), box, cells);
    const std::size_t axis = window.shape.size() - box.shape.size();
    Box part = window;
    box.shape[0] = part.shape[axis] = cells.shape[0];
    visit(copy.region.select(part), box, cells);
    window.origin[axis] += cells.shape[0];
    window.shape[axis] -= cells.shape[0];
  }
}

std::uint64_t copy_cell_window(const MemberCopy& copy, const Ragged& tensor, const Box& window) {
  std::uint64_t bytes = 0;
  read_cell_window(copy, window, [&](const Selection& selection, const Box& box, const RaggedArray& cells) {
    const View values = cells.values.slice(0, {cells.offsets.front(), cells.offsets.back()});
    if (copy.is_exact) check_exact(values, tensor.tensor().dtype());
    try {
      tensor.write(selection, cells, copy.cast);
    } catch (const InvalidArgument&) {
      for (std::int64_t i = 0; i < cells.size() && is_string(copy.reader.contents().members[copy.index].dtype); ++i) {
        if (const auto text = cells.text(i); text && !is_utf8(*text))
          fail<DamagedFile>("the text at {} of '{}' is not UTF-8: {:.100}; --dtype bytes keeps it as it is",
                            place_of(box, i), tensor.tensor().name(), quote(*text));
      }
      throw;
    }
    bytes += values.nbytes();
  });
  return bytes;
}

std::uint64_t copy_window(const MemberCopy& copy, const Tensor& tensor, const Box& window, Meter& meter) {
  const Member& member = copy.reader.contents().members[copy.index];
  std::uint64_t bytes = byte_count(window.shape, member.element_bytes());
  const std::uint64_t expected = bytes;
  if (member.is_ragged()) {
    bytes = copy_cell_window(copy, Ragged(tensor), window);
  } else {
    const View elements = copy.reader.read(copy.index, source_of(copy, window));
    if (copy.is_exact) check_exact(elements, tensor.dtype());
    if (copy.label != nullptr) check_unchanged_in(*copy.label, tensor.dtype(), elements.copy(copy.label->dtype));
    tensor.write(copy.region.select(window), with_plain_bools(elements), copy.cast);
  }
  meter.add(expected);
  return bytes;
}

bool has_same_elements(const View& stored, const View& given, Cast cast) {
  const View ours = with_plain_bools(stored);
  const View theirs = with_plain_bools(given.copy(ours.dtype(), cast));
  return text_of(extent_of(ours)) == text_of(extent_of(theirs));
}

/// What the file has written, if the rest of the member is the tensor's fill value.
std::optional<CellSet> cells_to_copy(const MemberCopy& copy, const Tensor& tensor) {
  const Member& member = copy.reader.contents().members[copy.index];
  if (member.is_ragged() || member.sweep.sequential || member.shape != copy.region.shape() ||
      element_count(member.shape) == 0)
    return {};
  // Clearing the region first is free only for chunks, and would hide which of two picks of an element came last.
  if (!copy.is_fresh && (tensor.info().storage != Storage::chunked || copy.region.has_lists())) return {};
  const auto fill = convert_fill(member.fill_value, tensor.dtype(), copy.cast);
  if (!fill || std::memcmp(fill->data(), tensor.fill_value().data(), item_size(fill->dtype())) != 0) return {};
  return copy.reader.written_cells(copy.index);
}

}  // namespace

std::uint64_t MemberCopy::run(const Tensor& tensor, Meter& meter) const {
  const Member& member = reader.contents().members[index];
  std::uint64_t bytes = 0;
  const auto copy_part = [&](const Box& part) {
    for_each_window(*this, part, [&](const Box& window) { bytes += copy_window(*this, tensor, window, meter); });
  };
  auto cells = cells_to_copy(*this, tensor);
  if (!cells) {
    copy_part(region.whole());
    return bytes;
  }
  if (is_exact && member.fill_value) check_exact(*member.fill_value, tensor.dtype());
  if (!is_fresh) tensor.write(region.select(region.whole()), tensor.fill_value());
  cells->for_each(element_count(member.shape), copy_part);
  const std::uint64_t all = byte_count(member.shape, member.element_bytes());
  meter.add(all - bytes);
  return all;
}

std::uint64_t MemberCopy::run_window(const Tensor& tensor, const Box& of_group, Meter& meter) const {
  Box window = region.whole();
  std::ranges::copy(of_group.origin, window.origin.begin());
  std::ranges::copy(of_group.shape, window.shape.begin());
  return element_count(window.shape) == 0 ? 0 : copy_window(*this, tensor, window, meter);
}

bool MemberCopy::matches(const Tensor& tensor, Meter& meter) const {
  const Member& member = reader.contents().members[index];
  bool is_same = true;
  const auto compare_cells = [&](const Selection& selection, const Box&, const RaggedArray& cells) {
    const RaggedArray stored = Ragged(tensor).read(selection);
    for (std::int64_t i = 0; i < cells.size() && is_same; ++i)
      is_same = stored.is_missing(i) == cells.is_missing(i) && has_same_elements(stored.row(i), cells.row(i), cast);
  };
  for_each_window(*this, region.whole(), [&](const Box& window) {
    if (member.is_ragged()) read_cell_window(*this, window, compare_cells);
    if (!member.is_ragged())
      is_same &=
          has_same_elements(tensor.read(region.select(window)), reader.read(index, source_of(*this, window)), cast);
    meter.add(byte_count(window.shape, member.element_bytes()));
  });
  return is_same;
}

void check_same_sort(const TensorInfo& tensor, const Member& member) {
  if (is_same_sort(tensor.dtype, member.dtype) && is_ragged(tensor.dtype, tensor.shape) == member.is_ragged()) return;
  fail<InvalidType>("'{}' holds {} of shape {}, and the file has {} of shape {}", tensor.name, to_string(tensor.dtype),
                    to_string(tensor.shape), to_string(member.dtype), to_string(member.shape));
}

void warn(const ImportOptions& options, const std::string& warning) {
  if (options.strict) throw Unsupported(warning);
  options.warn ? options.warn(warning) : log(LogLevel::warn, "{}", warning);
}

void leave_out(const ImportOptions& options, std::string_view source, std::string_view name, std::string_view reason) {
  if (options.strict) fail<Unsupported>("'{}' would be skipped: {}", name, reason);
  warn(options, fmt::format("skipped '{}' in {}: {}", name, source, reason));
}

}  // namespace tstore::formats
