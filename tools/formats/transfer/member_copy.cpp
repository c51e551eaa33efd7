#include "tools/formats/transfer/member_copy.hpp"

#include "buffers/view/copy.hpp"
#include "tools/formats/transfer/conversion.hpp"

namespace tstore::formats {
namespace {

/// The member's wishes, on the axes of a region that it is broadcast to.
Sweep sweep_over(const Member& member, const Shape& shape) {
  Sweep sweep = member.sweep;
  if (sweep.block.empty()) return sweep;
  sweep.block = Shape::filled(shape.size(), 1);
  for (std::size_t back = 1; back <= std::min(shape.size(), member.shape.size()); ++back) {
    sweep.block[shape.size() - back] = member.sweep.block[member.shape.size() - back];
  }
  return sweep;
}

/// Reads a part of the region by windows. `visit` gets each with the selection it belongs in.
void read_windows(const MemberCopy& copy, const Box& part,
                  FunctionRef<void(const Selection&, const View&, std::int64_t count)> visit) {
  const Member& member = copy.reader.contents().members[copy.index];
  const auto limit = window_bytes / static_cast<std::int64_t>(item_size(member.dtype));
  copy.region.for_each_window_in(part, sweep_over(member, part.shape), limit, [&](const Box& window) {
    Box box{Shape::filled(member.shape.size(), 0), member.shape};
    for (std::size_t axis = 0; axis < member.shape.size(); ++axis) {
      if (member.shape[axis] == 1) continue;
      box.origin[axis] = window.origin[axis + window.shape.size() - member.shape.size()];
      box.shape[axis] = window.shape[axis + window.shape.size() - member.shape.size()];
    }
    visit(copy.region.select(window), copy.reader.read(copy.index, box), element_count(window.shape));
  });
}

/// What the file has written, if the rest of the member is the tensor's fill value.
std::optional<CellSet> cells_to_copy(const MemberCopy& copy, const Tensor& tensor) {
  const Member& member = copy.reader.contents().members[copy.index];
  if (member.sweep.sequential || member.shape != copy.region.shape() || element_count(member.shape) == 0) return {};
  // Clearing the region first is free only for chunks, and would hide which of two picks of an element came last.
  if (!copy.is_fresh && (tensor.info().storage != Storage::chunked || copy.region.has_lists())) return {};
  const auto fill = convert_fill(member.fill_value, tensor.dtype(), copy.cast);
  if (!fill || std::memcmp(fill->data(), tensor.fill_value().data(), item_size(fill->dtype())) != 0) return {};
  return copy.reader.written_cells(copy.index);
}

}  // namespace

void MemberCopy::run(const Tensor& tensor, Meter& meter) const {
  const Member& member = reader.contents().members[index];
  const std::size_t element_bytes = item_size(member.dtype);
  std::int64_t left = element_count(region.shape());
  const auto copy_part = [&](const Box& part) {
    read_windows(*this, part, [&](const Selection& selection, const View& elements, std::int64_t count) {
      if (is_exact) check_exact(elements, tensor.dtype());
      tensor.write(selection, with_plain_bools(elements), cast);
      left -= count;
      meter.add(count * element_bytes);
    });
  };
  auto cells = cells_to_copy(*this, tensor);
  if (!cells) return copy_part(region.whole());
  if (is_exact && member.fill_value) check_exact(*member.fill_value, tensor.dtype());
  if (!is_fresh) tensor.write(region.select(region.whole()), tensor.fill_value());
  cells->for_each(element_count(member.shape), copy_part);
  meter.add(left * element_bytes);
}

bool MemberCopy::matches(const Tensor& tensor, Meter& meter) const {
  bool is_same = true;
  read_windows(*this, region.whole(), [&](const Selection& selection, const View& elements, std::int64_t) {
    const View ours = with_plain_bools(tensor.read(selection));
    const View theirs = with_plain_bools(elements.copy(ours.dtype(), cast));
    is_same = is_same && text_of(extent_of(ours)) == text_of(extent_of(theirs));
    meter.add(elements.nbytes());
  });
  return is_same;
}

void leave_out(const ImportOptions& options, std::string_view source, std::string_view name, std::string_view reason) {
  if (options.strict) fail<Unsupported>("'{}' would be skipped: {}", name, reason);
  if (options.warn) options.warn(fmt::format("skipped '{}' in {}: {}", name, source, reason));
}

}  // namespace tstore::formats
