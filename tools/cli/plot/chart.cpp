#include "tools/cli/plot/chart.hpp"

#include <fmt/format.h>

#include <cmath>

#include "mmap/base/fail.hpp"

namespace tstore::cli {
namespace {

bool could_be_colours(std::int64_t extent) { return extent == 3 || extent == 4; }

/// The slice's axes for a line (1), an image (2) or colours (3), or else more.
std::vector<std::size_t> axes_to_draw(const Shape& shape) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  if (axes.empty()) axes.push_back(shape.size() - 1);
  return axes;
}

/// Whether the last three axes are colour, row and column, as in PyTorch. Four planes are more likely a batch.
bool has_colours_first(const Shape& shape, const std::vector<std::size_t>& axes) {
  return shape[axes[axes.size() - 3]] == 3 && !could_be_colours(shape[axes.back()]);
}

/// As --slice takes it, with an integer for each range or list of one.
std::string format_selection(const Selection& selection, const Shape& shape) {
  std::vector<std::string> items;
  for (const Index& index : selection.items()) {
    if (const auto* position = std::get_if<std::int64_t>(&index)) {
      items.push_back(std::to_string(*position));
    } else if (const auto* list = std::get_if<Indices>(&index)) {
      const std::string text = fmt::format("{}", fmt::join(list->positions.to_vector<std::int64_t>(), ", "));
      items.push_back(list->positions.size() == 1 ? text : fmt::format("[{}]", text));
    } else if (const auto* slice = std::get_if<Slice>(&index)) {
      const std::int64_t extent = shape[items.size()];
      const auto [start, step, count] = slice->on_axis(extent);
      std::string text = fmt::format("{}:{}", start, slice->stop ? std::to_string(*slice->stop) : "");
      if (step != 1) text += fmt::format(":{}", step);
      if (count == extent && step == 1) text.assign(1, ':');
      items.push_back(count == 1 ? std::to_string(start) : text);
    }
  }
  while (items.size() > 1 && items.back() == ":") items.pop_back();
  return fmt::format("{}", fmt::join(items, ", "));
}

[[noreturn]] void fail_on_shape(const Source& source, const std::vector<std::size_t>& axes) {
  const Shape& shape = source.region.shape();
  Box image{Shape::filled(shape.size(), 0), shape};
  const std::size_t kept = could_be_colours(shape[axes.back()]) || has_colours_first(shape, axes) ? 3 : 2;
  for (std::size_t i = 0; i + kept < axes.size(); ++i) image.shape[axes[i]] = 1;
  fail<InvalidArgument>("cannot plot shape {} of '{}': it is not a line, an image or an RGB image; try --slice '{}'",
                        to_string(shape), source.info.name,
                        format_selection(source.region.select(image), source.info.shape));
}

Axis make_axis(const formats::Region& region, std::size_t source) {
  const Shape& shape = region.shape();
  Axis axis{.source = source, .extent = shape[source], .name = region.dims().empty() ? "" : region.dims()[source]};
  // The range that moves from the axis's first element to its last tells the indices. A list has none.
  Box box{Shape::filled(shape.size(), 0), Shape::filled(shape.size(), 1)};
  const Selection first = region.select(box);
  box.origin[source] = axis.extent - 1;
  const Selection last = region.select(box);
  for (std::size_t i = 0; i < first.items().size(); ++i) {
    const auto* from = std::get_if<Slice>(&first.items()[i]);
    if (from == nullptr) continue;
    const bool moves = from->start != std::get<Slice>(last.items()[i]).start;
    if (moves || axis.extent == 1) std::tie(axis.start, axis.step) = std::pair(*from->start, from->step);
  }
  return axis;
}

/// A window's first element and number of elements along an axis.
std::pair<std::int64_t, std::int64_t> part_of(const Box& box, const Axis& axis) {
  if (!axis.source) return {0, 1};
  return {box.origin[*axis.source], box.shape[*axis.source]};
}

/// Follows ascending elements of an axis through its cells.
struct Cursor {
  Cursor(const Axis& along, std::int64_t element)
      : axis(&along), cell(along.cell_of(element)), end(along.first_of(cell + 1)) {}
  void move_to(std::int64_t element) {
    if (element >= end) end = axis->first_of(++cell + 1);
  }

  const Axis* axis;
  std::int64_t cell;
  std::int64_t end;
};

}  // namespace

std::int64_t Axis::first_of(std::int64_t cell) const {
  return cell * (extent / cells) + cell * (extent % cells) / cells;
}

std::int64_t Axis::cell_of(std::int64_t element) const {
  auto cell = std::max<std::int64_t>(static_cast<std::int64_t>(Wide{1} * element * cells / extent) - 1, 0);
  while (first_of(cell + 1) <= element) ++cell;
  return cell;
}

int Axis::label_width() const {
  return static_cast<int>(std::to_string(std::max(start, start + (extent - 1) * step)).size());
}

std::vector<Tick> Axis::ticks(int most) const {
  const std::int64_t last = start + (extent - 1) * step;
  const auto [low, high] = std::minmax(start, last);
  const std::int64_t least_gap = std::max((high - low) / std::max(most, 2) + 1, std::abs(step));
  const auto gap = static_cast<std::int64_t>(round_step(static_cast<Wide>(least_gap)));
  std::vector<Tick> marks;
  for (std::int64_t i = (low + gap - 1) / gap; i <= high / gap; ++i) {
    const Wide element = static_cast<Wide>(i * gap - start) / step;
    marks.push_back({static_cast<double>((element + 0.5L) / extent), std::to_string(i * gap)});
  }
  if (marks.empty()) marks.push_back({0.5 / static_cast<double>(extent), std::to_string(start)});
  if (step < 0) std::ranges::reverse(marks);
  return marks;
}

void Envelope::merge(const Envelope& other) {
  if (other.begin < begin) std::tie(first, begin) = std::pair(other.first, other.begin);
  if (other.end > end) std::tie(last, end) = std::pair(other.last, other.end);
  low = std::min(low, other.low);
  high = std::max(high, other.high);
}

Chart::Chart(const Arguments& arguments, const Source& source)
    : decoding(source, arguments.as_stored), summary(decoding.dtype()), range_(arguments.range) {
  const Shape& shape = source.region.shape();
  const std::string name =
      source.info.name + (arguments.slice_text.empty() ? "" : fmt::format("[{}]", arguments.slice_text));
  if (shape.empty()) fail<InvalidArgument>("cannot plot '{}': it is one value, which 'tstore get' prints", name);
  if (element_count(shape) == 0)
    fail<InvalidArgument>("cannot plot '{}': its shape {} is empty", name, to_string(shape));
  std::vector<std::size_t> axes = axes_to_draw(shape);
  if (axes.size() == 3 && has_colours_first(shape, axes)) std::rotate(axes.begin(), axes.begin() + 1, axes.end());
  if (axes.size() > 3 || (axes.size() == 3 && !could_be_colours(shape[axes[2]]))) fail_on_shape(source, axes);
  if (axes.size() > 1) rows = make_axis(source.region, axes[0]);
  columns = make_axis(source.region, axes[axes.size() > 1 ? 1 : 0]);
  if (axes.size() > 2) channels = make_axis(source.region, axes[2]);
  title = fmt::format("{}  {} {}", name, to_string(shape), to_string(source.info.dtype));
}

void Chart::read(const Source& source, Size most, const ProgressCallback& progress) {
  rows.cells = std::min<std::int64_t>(rows.extent, most.height);
  columns.cells = std::min<std::int64_t>(columns.extent, most.width);
  cells.resize(rows.cells * columns.cells * channels.extent);
  if (is_line()) envelopes.resize(columns.cells);
  visited_.resize(cells.size());
  const std::int64_t unwritten = source.scan(progress, [&](const Box& box, const View& stored) {
    const View window = decoding.add_to(summary, stored);
    if (!has_colours() || channels.source > rows.source) return add(box, window);
    const std::size_t axis = *channels.source;
    Box plane = box;
    plane.shape[axis] = 1;
    for (std::int64_t i = 0; i < box.shape[axis]; ++i, ++plane.origin[axis]) add(plane, window.take(axis, i));
  });
  if (unwritten > 0) {
    for_each_block(decoding.add_to(summary, source.info.fill_value, unwritten),
                   [&](std::int64_t, std::span<const double> fill) { add_unwritten(fill[0]); });
  }
  opacity_ = natural_scale();
  scale = range_ ? Scale{range_->first, range_->second} : opacity_;
}

void Chart::add(const Box& box, const View& window) {
  const auto [top, height] = part_of(box, rows);
  const auto [left, width] = part_of(box, columns);
  const auto [first_channel, depth] = part_of(box, channels);
  const Cursor leftmost(columns, left);
  Cursor down(rows, top);
  Cursor across = leftmost;
  std::int64_t row = top;
  std::int64_t in_row = 0;
  // Clang 14, which builds the fuzzers, cannot capture structured bindings.
  for_each_block(window, [&, left = left, width = width, first_channel = first_channel, depth = depth](
                             std::int64_t, std::span<const double> values) {
    while (!values.empty()) {
      const std::int64_t run_end = std::min(across.end - left, width) * depth;
      const std::int64_t run = std::min(run_end - in_row, std::ssize(values));
      const std::int64_t cell = (down.cell * columns.cells + across.cell) * channels.extent + first_channel;
      if (is_line()) add_to_envelope(cell, values.first(run), left + in_row);
      for (std::int64_t i = 0; i < std::min(depth, run); ++i) {
        add_run(cell + (in_row + i) % depth, values.subspan(i, run - i), depth);
      }
      values = values.subspan(run);
      in_row += run;
      if (in_row == width * depth) {
        in_row = 0;
        across = leftmost;
        down.move_to(++row);
      } else if (in_row == run_end) {
        across.move_to(across.end);
      }
    }
  });
}

void Chart::add_to_envelope(std::size_t cell, std::span<const double> values, std::int64_t begin) {
  const auto start = std::ranges::find_if(values, [](double value) { return std::isfinite(value); });
  if (start == values.end()) return;
  Envelope run{*start, *start, *start, *start, begin, begin + std::ssize(values)};
  for (const double value : std::span(start, values.end())) {
    if (!std::isfinite(value)) continue;
    run.last = value;
    run.low = std::min(run.low, value);
    run.high = std::max(run.high, value);
  }
  if (cells[cell].count == 0) envelopes[cell] = run;
  envelopes[cell].merge(run);
}

void Chart::add_unwritten(double fill) {
  if (!std::isfinite(fill)) return;
  for (std::int64_t i = 0; i < std::ssize(cells); ++i) {
    const std::int64_t row = i / channels.extent / columns.cells;
    const std::int64_t column = i / channels.extent % columns.cells;
    const std::int64_t count = rows.size_of(row) * columns.size_of(column) - visited_[i];
    if (count == 0) continue;
    Cell& cell = cells[i];
    if (is_line()) {
      const Envelope whole{fill, fill, fill, fill, columns.first_of(column), columns.first_of(column + 1)};
      if (cell.count == 0) envelopes[i] = whole;
      envelopes[i].merge(whole);
    }
    const Wide sum = Wide{cell.mean} * cell.count + Wide{fill} * count;
    cell = {static_cast<double>(sum / (cell.count + count)), cell.count + count};
  }
}

void Chart::add_run(std::size_t cell, std::span<const double> values, std::size_t stride) {
  Cell& into = cells[cell];
  visited_[cell] += static_cast<std::int64_t>((values.size() + stride - 1) / stride);
  Wide excess = 0;
  std::int64_t count = into.count;
  for (std::size_t i = 0; i < values.size(); i += stride) {
    if (!std::isfinite(values[i])) continue;
    excess += Wide{values[i]} - into.mean;
    ++count;
  }
  if (count > 0) into = {static_cast<double>(into.mean + excess / count), count};
}

Scale Chart::natural_scale() const {
  if (summary.finite_count() == 0) return {};
  // Cells hold doubles.
  Scale result{static_cast<double>(summary.minimum()), static_cast<double>(summary.maximum()),
               holds_integers(summary.dtype())};
  if (has_colours()) {
    if (summary.dtype() == DType::uint8) return {0, 255};
    return result.low >= 0 ? Scale{0, std::max<Wide>(result.high, 1)}
                           : Scale{result.low, std::max<Wide>(result.high, 0)};
  }
  if (!is_line() && std::cmp_less(cells.size(), rows.extent * columns.extent)) {
    // Means lie closer together than elements, and would look flat on the elements' scale.
    Scale means{result.high, result.low};
    for (const Cell& cell : cells) {
      if (cell.count > 0) means = {std::min<Wide>(means.low, cell.mean), std::max<Wide>(means.high, cell.mean)};
    }
    if (means.low < means.high) return means;
  }
  if (result.low < result.high) return result;
  const Wide margin =
      result.integers || result.low == 0 ? std::max<Wide>(std::abs(result.low) / 10, 1) : std::abs(result.low) / 10;
  return {result.low - margin, result.high + margin, result.integers};
}

Size Chart::fit(Size most, Size enough) const {
  const auto zoom_within = [&](Size size) {
    return std::min(size.width / static_cast<double>(columns.extent), size.height / static_cast<double>(rows.extent));
  };
  const double zoom = zoom_within(most) < 1 ? zoom_within(most) : std::max(std::floor(zoom_within(enough)), 1.0);
  const auto side = [&](const Axis& axis, const Axis& other, int room) {
    const auto length = std::max<std::int64_t>(std::llround(zoom * static_cast<double>(axis.extent)), 1);
    if (axis.extent >= other.extent / 4) return static_cast<int>(length);
    const int stretched = room / 2;
    return static_cast<int>(
        std::max(length, axis.extent < stretched ? stretched - stretched % axis.extent : stretched));
  };
  return {side(columns, rows, enough.width), side(rows, columns, enough.height)};
}

std::span<const Cell> Chart::cell_at(int x, int y, Size size) const {
  const std::int64_t cell = y * rows.cells / size.height * columns.cells + x * columns.cells / size.width;
  return std::span(cells).subspan(cell * channels.extent, channels.extent);
}

double Chart::missing_at(int x, int y, Size size) const {
  const std::int64_t all = rows.size_of(y * rows.cells / size.height) * columns.size_of(x * columns.cells / size.width);
  const std::int64_t finite = std::ranges::min(cell_at(x, y, size), {}, &Cell::count).count;
  return static_cast<double>(all - finite) / static_cast<double>(all);
}

Colour Chart::plain_colour_at(int x, int y, Size size) const {
  const std::span<const Cell> cell = cell_at(x, y, size);
  if (!has_colours()) return palette(scale.fraction(cell[0].mean));
  Colour colour;
  for (std::size_t i = 0; i < colour.size(); ++i) {
    colour[i] = static_cast<std::uint8_t>(std::lround(255 * scale.fraction(cell[i].mean)));
  }
  if (cell.size() == colour.size()) return colour;
  const int square = std::clamp(size.width / 32, 2, 8);
  const std::uint8_t grey = (x / square + y / square) % 2 == 0 ? 240 : 200;
  return blend({grey, grey, grey}, colour, opacity_.fraction(cell.back().mean));
}

Colour Chart::colour_at(int x, int y, Size size) const {
  // One NaN among many elements must still show, and many scattered ones must not hide the rest.
  const double missing = missing_at(x, y, size);
  return blend(plain_colour_at(x, y, size), missing_colour, missing > 0 ? std::max(missing, 0.5) : 0);
}

std::string Chart::caption() const {
  if (summary.finite_count() == 0) return "no finite values";
  std::string text = kind_of(summary.dtype()) == DTypeKind::complex ? "magnitudes " : "values ";
  text += summary.format(summary.minimum());
  if (summary.minimum() < summary.maximum()) text.append(" to ").append(summary.format(summary.maximum()));
  if (const std::string packing = decoding.describe_packing(); !packing.empty()) text += "; unpacked by " + packing;
  if (has_colours()) {
    text += fmt::format("; {} from {:g} to {:g}", channels.extent == 3 ? "RGB" : "RGBA", scale.low, scale.high);
  }
  const auto per_cell = [](const Axis& axis) {
    const double elements = static_cast<double>(axis.extent) / static_cast<double>(axis.cells);
    return elements < 10 ? fmt::format("{:.3g}", elements) : fmt::format("{:.0f}", elements);
  };
  if (rows.cells == rows.extent && columns.cells == columns.extent) return text;
  return text + (is_line() ? fmt::format("; {} per column", per_cell(columns))
                           : fmt::format("; each cell is the mean of {} x {}", per_cell(rows), per_cell(columns)));
}

std::string Chart::missing_caption() const {
  std::vector<std::string> parts;
  if (summary.missing_count() > 0) {
    parts.push_back(fmt::format("{} missing ({})", summary.missing_count(), decoding.describe_marks()));
  }
  if (summary.nan_count() > 0) parts.push_back(fmt::format("{} NaN", summary.nan_count()));
  if (summary.infinite_count() > 0) parts.push_back(fmt::format("{} infinite", summary.infinite_count()));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace tstore::cli
