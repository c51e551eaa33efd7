#include "tools/cli/stats_along_axes.hpp"

#include <fmt/format.h>

#include <charconv>

#include "mmap/base/text.hpp"
#include "tools/cli/decoding.hpp"
#include "tools/cli/interrupt.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/cli/values.hpp"

namespace tstore::cli {
namespace {

struct Figure {
  Reduction reduction;
  const char* key;
  const char* heading;
};

constexpr std::array<Figure, 4> all_figures{{{Reduction::min, "min", "MINIMUM"},
                                             {Reduction::max, "max", "MAXIMUM"},
                                             {Reduction::mean, "mean", "MEAN"},
                                             {Reduction::std, "std", "DEVIATION"}}};
constexpr std::int64_t max_positions = 1 << 22;
constexpr std::int64_t positions_at_each_end = 5;
constexpr std::int64_t decoded_block_elements = 64 << 10;

std::int64_t axis_called(const std::string& word, const formats::Region& region) {
  const std::vector<std::string>& dims = region.dims();
  if (const auto named = std::ranges::find(dims, word); named != dims.end()) return named - dims.begin();
  const auto rank = std::ssize(region.shape());
  std::int64_t axis = rank;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), end, axis).ptr != end || axis < -rank || axis >= rank)
    fail<InvalidIndex>("shape {} has no axis {}{}", to_string(region.shape()), quote(word),
                       dims.empty() ? "" : "; its axes are " + quote_some(dims));
  return axis < 0 ? axis + rank : axis;
}

Shape blocks_of(const formats::Region& region) {
  Shape block = region.chunks();
  for (std::size_t axis = block.size(); axis-- > 0;) {
    const std::int64_t times = std::max<std::int64_t>(decoded_block_elements / element_count(block), 1);
    block[axis] = std::clamp<std::int64_t>(region.shape()[axis], 1, block[axis] * times);
  }
  return block;
}

void print_positions(const std::vector<View>& figures) {
  const Shape& shape = figures[0].shape();
  const std::int64_t count = figures[0].size();
  Table rows{{"AT"}};
  for (const Figure& figure : all_figures) rows[0].emplace_back(figure.heading);
  for (std::int64_t number = 0; number < count; ++number) {
    if (number == positions_at_each_end && is_abbreviated(shape)) {
      rows.push_back({"..."});
      number = count - positions_at_each_end;
    }
    Shape position = shape;
    for (std::int64_t rest = number, axis = std::ssize(shape); axis-- > 0; rest /= shape[axis])
      position[axis] = rest % shape[axis];
    auto& row = rows.emplace_back(1, shape.empty() ? "all" : fmt::format("{}", fmt::join(position, ",")));
    for (std::size_t i = 0; i < figures.size(); ++i) {
      const View value = figures[i].reshape({count}).take(0, number);
      const bool is_rounded = all_figures[i].reduction <= Reduction::std;
      row.push_back(is_rounded ? fmt::format("{:.7g}", value.item<double>()) : format_element(value, Notation::python));
    }
  }
  print_table(rows, "<>>>>");
}

}  // namespace

void print_stats_along_axes(const Arguments& arguments, const Source& source) {
  if (source.tensor.is_ragged() || !is_number(source.info.dtype))
    fail<InvalidType>("--axis needs an array of numbers, and {} is {} of shape {}", quote(source.info.name),
                      to_string(source.info.dtype), to_string(source.info.shape));
  const Shape& shape = source.region.shape();
  Shape axes;
  for (const std::string& word : arguments.dims) axes.push_back(axis_called(word, source.region));
  Shape kept;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(axes, axis) == 0) kept.push_back(shape[axis]);
  }
  if (element_count(kept) > max_positions)
    fail<InvalidArgument>(
        "the figures would have shape {}, and the limit is {} positions; give more axes, or a --slice", to_string(kept),
        max_positions);

  const Decoding decoding(source, arguments.as_stored);
  const bool is_as_stored = decoding.changes_nothing() && kind_of(source.info.dtype) != DTypeKind::complex;
  const BlockArray decoded{DType::float64, shape, blocks_of(source.region), [&](const Box& box) {
                             check_interrupt();
                             return decoding.values_of(source.tensor.read(source.region.select(box)));
                           }};
  if (!is_as_stored) source.verify_if_whole();
  ProgressBar bar("stats");
  std::vector<View> figures;
  for (const Figure& figure : all_figures) {
    ReduceOptions options{.axes = axes, .skip_nan = true};
    if (figure.reduction <= Reduction::std) options.dtype = DType::float64;
    figures.push_back(is_as_stored ? source.tensor.reduce(figure.reduction, arguments.slice, options)
                                   : reduce(figure.reduction, decoded, options));
    bar.callback()(figures.size() * element_count(shape), all_figures.size() * element_count(shape));
  }
  bar.clear();

  if (!arguments.json) return print_positions(figures);
  fmt::print(R"({{{},"axes":[{}])", source.json_members(), fmt::join(axes, ","));
  for (std::size_t i = 0; i < figures.size(); ++i)
    fmt::print(R"(,"{}":{})", all_figures[i].key, format_line(figures[i], Notation::json));
  fmt::print("}}\n");
}

}  // namespace tstore::cli
