#include "store/reduce/accumulator.hpp"

#include <bit>
#include <bitset>

#include <tstore/time.hpp>

#include "buffers/view/copy.hpp"
#include "mmap/base/fail.hpp"
#include "store/reduce/results.hpp"

namespace tstore {
namespace {

/// From this length on, an output's own elements are cheaper to fold than to transpose.
constexpr std::int64_t long_run = 512;
constexpr std::int64_t wide_lanes = 128;

kernels::Fold fold_for(Reduction reduction) {
  using enum kernels::Fold;
  constexpr std::array by_reduction{sum, sum, moments, moments, least, greatest, greatest, least};
  return by_reduction.at(static_cast<std::size_t>(reduction));
}

DType input_type(Reduction reduction, DType elements, DType result) {
  if (reduction == Reduction::any || reduction == Reduction::all) return DType::boolean;
  const bool is_integer = kind_of(elements) <= DTypeKind::unsigned_integer;
  const bool stays = is_integer ? kind_of(result) <= DTypeKind::unsigned_integer : item_size(elements) >= sizeof(float);
  if (stays) return elements;
  return item_size(elements) < sizeof(float) ? DType::float32 : DType::float64;
}

std::bitset<max_rank> chosen_axes(const Axes& axes, const Shape& shape) {
  std::bitset<max_rank> chosen;
  if (!axes) return chosen.set();
  for (const std::int64_t given : *axes) {
    const std::int64_t axis = given < 0 ? given + std::ssize(shape) : given;
    if (axis < 0 || axis >= std::ssize(shape)) fail<InvalidIndex>("shape {} has no axis {}", to_string(shape), given);
    if (chosen[axis]) fail<InvalidArgument>("axis {} is given twice", axis);
    chosen.set(axis);
  }
  return chosen;
}

bool ends_in_reduced_axis(const Recipe& recipe, const Shape& block) {
  auto axis = std::ssize(block) - 1;
  while (axis > 0 && block[axis] == 1) --axis;
  return std::ranges::count(recipe.reduced_axes, axis) > 0;
}

/// The elements in C order, where they are or else in `converted`.
const std::byte* packed_as(DType dtype, const View& elements, Scratch& converted) {
  if (encoding_of(elements) == Encoding{dtype} && elements.contiguous()) return elements.data();
  converted = make_scratch(elements.size() * item_size(dtype));
  const View packed(View::Memory{.data = converted.get(), .dtype = dtype, .shape = elements.shape(), .writable = true});
  const bool tests_times = is_time(elements.dtype()) && !is_time(dtype);
  packed.assign(tests_times ? elements.copy(DType::int64, Cast::saturate) : elements, Cast::saturate);
  return converted.get();
}

}  // namespace

Recipe::Recipe(Reduction reduction, DType elements, const Shape& shape, const ReduceOptions& options)
    : reduction(reduction),
      skips_nan(options.skip_nan),
      ddof(options.ddof),
      result(result_type(reduction, elements, options.dtype)),
      input(input_type(reduction, elements, result)),
      kernel(kernels::fold_kernel(fold_for(reduction), input, skips_nan)) {
  const std::bitset<max_rank> reduced = chosen_axes(options.axes, shape);
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis)
    (reduced[axis] ? reduced_axes : kept_axes).push_back(axis);
  count = element_count(on_axes(shape, reduced_axes));
  if (count == 0 && (reduction == Reduction::min || reduction == Reduction::max))
    fail<InvalidArgument>("an empty axis of shape {} has no minimum or maximum", to_string(shape));
}

Shape on_axes(const Shape& values, const Shape& axes) {
  Shape chosen;
  for (const std::int64_t axis : axes) chosen.push_back(values[axis]);
  return chosen;
}

Accumulator::Accumulator(const Recipe& recipe, std::int64_t outputs)
    : recipe_(&recipe),
      outputs_(outputs),
      // Planes a multiple of a page apart would compete for the same lines of the cache.
      plane_stride_((outputs * recipe.kernel.lane_bytes / 128 + 1) * 128 + 64),
      planes_(make_scratch(recipe.kernel.planes * plane_stride_)) {
  clear();
}

kernels::Lanes Accumulator::lanes(std::int64_t first) const {
  return {planes_.get() + first * recipe_->kernel.lane_bytes, plane_stride_};
}

void Accumulator::clear() {
  const kernels::FoldKernel& kernel = recipe_->kernel;
  fill_with({planes_.get(), static_cast<std::size_t>(kernel.planes * plane_stride_)},
            Bytes(kernel.start).first(kernel.lane_bytes));
}

void Accumulator::add(const View& block) {
  const Recipe& recipe = *recipe_;
  const std::int64_t count = block.size() / outputs_;
  const bool by_output = outputs_ == 1 || (count >= long_run && ends_in_reduced_axis(recipe, block.shape()));
  Shape order = by_output ? recipe.kept_axes : recipe.reduced_axes;
  for (const std::int64_t axis : by_output ? recipe.reduced_axes : recipe.kept_axes) order.push_back(axis);
  Scratch converted;
  const std::byte* data = packed_as(recipe.input, block.transpose(order), converted);
  if (by_output) {
    for (std::int64_t output = 0; output < outputs_; ++output)
      add_rows(output, {data + output * count * item_size(recipe.input), count, 1});
  } else {
    add_rows(0, {data, count, outputs_});
  }
  added_ += count;
}

/// Narrow rows are taken several side by side, and the lanes of those then merged in halves.
void Accumulator::add_rows(std::int64_t first, const kernels::Rows& rows) {
  const kernels::FoldKernel& kernel = recipe_->kernel;
  const auto together =
      static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::min(wide_lanes / rows.width, rows.count / 8)));
  if (together < 2) return kernel.add(lanes(first), rows);
  if (!wide_) wide_ = std::make_unique<Accumulator>(*recipe_, wide_lanes);
  const std::int64_t left = rows.count % together;
  kernel.add(wide_->lanes(), {rows.data, rows.count / together, together * rows.width});
  kernel.add(wide_->lanes(),
             {rows.data + (rows.count - left) * rows.width * item_size(recipe_->input), 1, left * rows.width});
  for (std::int64_t half = together / 2; half > 0; half /= 2)
    kernel.merge(wide_->lanes(), wide_->lanes(half * rows.width), half * rows.width);
  kernel.merge(lanes(first), wide_->lanes(), rows.width);
  wide_->clear();
}

void Accumulator::merge(const Accumulator& later) {
  recipe_->kernel.merge(lanes(), later.lanes(), outputs_);
  added_ += later.added_;
}

/// By doubling, in time that follows the number's digits.
void Accumulator::add_repeated(const View& element, std::int64_t times) {
  const kernels::FoldKernel& kernel = recipe_->kernel;
  Scratch converted;
  const std::byte* value = packed_as(recipe_->input, element, converted);
  Accumulator one(*recipe_, 2);
  for (int bit = static_cast<int>(std::bit_width<std::uint64_t>(times)); bit-- > 0;) {
    for (std::int64_t plane = 0; plane < kernel.planes; ++plane)
      std::copy_n(one.lanes().data + plane * one.plane_stride_, kernel.lane_bytes,
                  one.lanes(1).data + plane * one.plane_stride_);
    kernel.merge(one.lanes(), one.lanes(1), 1);
    if ((times >> bit & 1) != 0) kernel.add(one.lanes(), {value, 1, 1});
  }
  for (std::int64_t output = 0; output < outputs_; ++output) kernel.merge(lanes(output), one.lanes(), 1);
}

void Accumulator::finish(const std::optional<View>& fill, const View& into) {
  if (added_ < recipe_->count) add_repeated(*fill, recipe_->count - added_);
  const Totals totals{recipe_->reduction, recipe_->input, recipe_->skips_nan, recipe_->ddof, recipe_->count, lanes()};
  write_results(totals, into);
}

}  // namespace tstore
