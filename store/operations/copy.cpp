#include "store/operations/copy.hpp"

#include <tstore/time.hpp>

#include "store/operations/catalog.hpp"
#include "store/operations/elements.hpp"
#include "store/operations/ragged.hpp"
#include "store/plan/blocks.hpp"

namespace tstore {
namespace {

constexpr std::int64_t block_bytes = 32 << 20;

CreateOptions options_for(GenerationReader& from, const Descriptor& tensor, const CopyOptions& options) {
  const TensorInfo source = info_of(from, tensor);
  const DType dtype = options.dtype.value_or(source.dtype);
  const Storage storage = options.storage.value_or(source.storage);
  if ((is_string(dtype) || is_string(source.dtype)) && dtype != source.dtype &&
      (source.dtype != DType::text || dtype != DType::bytes))
    fail<InvalidType>("{} does not convert to {}", to_string(source.dtype), to_string(dtype));
  CreateOptions create{.shape = source.shape,
                       .dtype = dtype,
                       .storage = storage,
                       .dims = source.dims,
                       .attrs = from.attrs(tensor.id),
                       .persistent = options.persistent,
                       .constant = options.constant,
                       .overwrite = options.overwrite};
  if (!tensor.is_ragged()) create.fill_value = source.fill_value.copy(dtype, options.cast);
  if (!tensor.mapped() && storage == Storage::chunked) {
    create.chunks = source.chunks;
    create.codec = source.codec;
  }
  if (options.chunks) create.chunks = *options.chunks;
  if (options.codec) create.codec = *options.codec;
  return create;
}

/// Whole chunks of the copy, so that none is encoded twice, and where that fits about whole chunks of the source too.
Shape copy_block(const Descriptor& source, const Descriptor& copy) {
  const std::int64_t max_elements = block_bytes / static_cast<std::int64_t>(item_size(source.dtype));
  const Shape ones = Shape::filled(source.shape.size(), 1);
  const Shape& written = copy.mapped() ? ones : copy.chunks;
  const Shape& read = source.mapped() ? ones : source.chunks;
  Shape unit;
  for (std::size_t axis = 0; axis < ones.size(); ++axis)
    unit.push_back(divide_up(read[axis], written[axis]) * written[axis]);
  const std::int64_t limit = std::max(max_elements, element_count(read));
  for (std::size_t axis = 0; axis < ones.size(); ++axis) {
    while (unit[axis] > written[axis] && element_count(block_shape(source.shape, unit, 0)) > limit) {
      unit[axis] = divide_up(unit[axis] / written[axis], 2) * written[axis];
    }
  }
  return block_shape(source.shape, unit, max_elements);
}

/// The blocks, numbered in C order, that hold anything but the fill value. A sparse tensor may have few of very many.
std::set<std::int64_t> written_blocks(GenerationReader& from, const Descriptor& source, const Shape& block,
                                      const Shape& grid) {
  std::set<std::int64_t> numbers;
  for_each_written_box(from, source, [&](const Box& region) {
    Shape first;
    Shape counts;
    for (std::size_t axis = 0; axis < grid.size(); ++axis) {
      first.push_back(region.origin[axis] / block[axis]);
      counts.push_back(divide_up(region.origin[axis] + region.shape[axis], block[axis]) - first[axis]);
    }
    Shape position = Shape::filled(grid.size(), 0);
    do {
      std::int64_t number = 0;
      for (std::size_t axis = 0; axis < grid.size(); ++axis)
        number = number * grid[axis] + first[axis] + position[axis];
      numbers.insert(number);
    } while (advance(position, counts));
  });
  return numbers;
}

void copy_elements(Draft& draft, GenerationReader& from, const Descriptor& source, const Descriptor& copy,
                   const CopyOptions& options) {
  if (source.nbytes() == 0) return;
  const Shape block = copy_block(source, copy);
  Shape grid;
  for (std::size_t axis = 0; axis < block.size(); ++axis) grid.push_back(divide_up(source.shape[axis], block[axis]));
  std::uint64_t total = 0;
  const auto box_of = [&](std::int64_t number) {
    Shape position = grid;
    for (std::size_t axis = grid.size(); axis-- > 0; number /= grid[axis]) position[axis] = number % grid[axis];
    return grid_cell(source.shape, block, position);
  };
  const std::set<std::int64_t> numbers = written_blocks(from, source, block, grid);
  for (const std::int64_t number : numbers) total += byte_count(box_of(number).shape, item_size(source.dtype));

  if (numbers.size() > 1) verify_if_checksummed(from, source);  // A single read does that by itself.
  const View buffer = View::uninitialized(source.dtype, {element_count(block)});
  std::uint64_t done = 0;
  for (const std::int64_t number : numbers) {
    const Box box = box_of(number);
    const View elements = buffer.slice(0, {0, element_count(box.shape)}).reshape(box.shape);
    read_elements(from, source, Selection(box), Cast::checked, [&](const Shape&) { return View(elements); });
    write_elements(draft, copy, Selection(box), elements, options.cast);
    done += elements.nbytes();
    if (options.progress) options.progress(done, total);
  }
}

}  // namespace

DescriptorPointer copy_tensor(Draft& draft, GenerationReader& from, const Descriptor& source, std::string_view name,
                              const CopyOptions& options) {
  from.check_elements_visible(source, 0);
  from.note_extents(source, all_axes);
  return create_tensor(draft, name, options_for(from, source, options), [&](const Descriptor& copy) {
    if (!source.is_ragged()) return copy_elements(draft, from, source, copy, options);
    const DescriptorPointer values = values_of(from, source);
    if (is_time(values->dtype) != is_time(copy.cell_type))
      fail<InvalidType>("ragged rows of {} do not convert to {}", to_string(values->dtype), to_string(copy.cell_type));
    resize_tensor(draft, *values_of(draft, copy), values->shape);
    copy_elements(draft, from, source, copy, {});
    copy_elements(draft, from, *values, *values_of(draft, copy), options);
  });
}

}  // namespace tstore
