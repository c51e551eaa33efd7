#include "store/operations/copy.hpp"

#include <tstore/time.hpp>

#include "store/chunked/stored_chunks.hpp"
#include "store/commit/staging.hpp"
#include "store/operations/catalog.hpp"
#include "store/operations/elements.hpp"
#include "store/operations/ragged.hpp"
#include "store/plan/block_grid.hpp"
#include "store/plan/blocks.hpp"
#include "store/plan/copy_passes.hpp"
#include "store/schema/checks.hpp"

namespace tstore {
namespace {

constexpr std::int64_t block_bytes = 128 << 20;
constexpr std::size_t copied_window_bytes = 32 << 20;
constexpr std::int64_t least_temporary_chunk_bytes = 16 << 10;
constexpr std::int64_t most_temporary_chunk_bytes = 1 << 20;
/// A mapped tensor has no chunks, but blocks that cut it into shorter runs would revisit its pages.
constexpr std::int64_t mapped_run_bytes = 16 << 10;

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
  try {
    if (!tensor.is_ragged()) create.fill_value = source.fill_value.copy(dtype, options.cast);
  } catch (InvalidArgument& error) {
    error.add_context("its fill value does not convert");
    throw;
  }
  if (!tensor.mapped() && storage == Storage::chunked) {
    create.chunks = source.chunks;
    create.codec = source.codec;
  }
  if (options.chunks) create.chunks = *options.chunks;
  if (options.codec) create.codec = *options.codec;
  return create;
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

/// One side of a pass.
struct Stored {
  GenerationReader& reader;
  const Descriptor& tensor;
};

/// `progress` gets the bytes done and the bytes in all.
void copy_blocks(const Stored& source, Draft& draft, const Descriptor& copy, const Shape& block, Cast cast,
                 FunctionRef<void(std::uint64_t, std::uint64_t)> progress) {
  const DType dtype = source.tensor.dtype;
  const BlockGrid grid(copy.shape, block);
  const auto box_of = [&](std::int64_t number) { return grid.box(position_at(number, grid.counts())); };
  const std::set<std::int64_t> numbers = written_blocks(source.reader, source.tensor, block, grid.counts());
  std::uint64_t total = 0;
  for (const std::int64_t number : numbers) total += byte_count(box_of(number).shape, item_size(dtype));
  if (numbers.size() > 1) verify_if_checksummed(source.reader, source.tensor);  // A single read does that by itself.

  const View buffer = View::uninitialized(dtype, {element_count(block)});
  std::uint64_t done = 0;
  for (const std::int64_t number : numbers) {
    const Box box = box_of(number);
    const View elements = buffer.slice(0, {0, element_count(box.shape)}).reshape(box.shape);
    read_elements(source.reader, source.tensor, Selection(box), Cast::checked,
                  [&](const Shape&) { return View(elements); });
    write_elements(draft, copy, Selection(box), elements, cast);
    done += elements.nbytes();
    progress(done, total);
  }
}

/// A tensor between two passes. It is in a draft of its own that is never committed, and so leaves nothing behind.
struct Temporary {
  Temporary(Connection& connection, const Descriptor& like, const Shape& chunks)
      : draft(connection, Draft::Purpose::one_call, length_locks) {
    Descriptor wanted = describe_new(
        "temporary", {.shape = like.shape, .dtype = like.dtype, .chunks = chunks, .fill_value = like.fill_view()});
    tensor = draft.add(std::move(wanted)).current;
  }

  LengthLocks length_locks;
  Draft draft;
  DescriptorPointer tensor;
};

std::vector<CopyPass> passes_for(const Descriptor& source, const Descriptor& copy) {
  const auto item_bytes = static_cast<std::int64_t>(item_size(source.dtype));
  const Shape run = block_shape(source.shape, Shape::filled(source.shape.size(), 1), mapped_run_bytes / item_bytes);
  return plan_copy(
      source.shape, source.mapped() ? run : source.chunks, copy.mapped() ? run : copy.chunks,
      {block_bytes / item_bytes, least_temporary_chunk_bytes / item_bytes, most_temporary_chunk_bytes / item_bytes});
}

void copy_records(Draft& draft, GenerationReader& from, const Descriptor& source, const Descriptor& copy,
                  const ProgressCallback& progress) {
  const ChunkFormat format(source);
  const std::size_t window = std::max<std::size_t>(copied_window_bytes / format.chunk_bytes, 1);
  std::uint64_t done = 0;
  from.for_each_written(source, 0, [&](std::span<const std::string> all_keys) {
    for (std::size_t first = 0; first < all_keys.size(); first += window) {
      const auto keys = all_keys.subspan(first, std::min(window, all_keys.size() - first));
      const StoredChunks chunks(from, format, keys);
      std::vector<std::size_t> places;
      std::vector<std::string> new_keys;
      std::vector<std::uint32_t> sizes;
      for (std::size_t i = 0; i < keys.size(); ++i) {
        const Shape coordinates = format.coordinates(keys[i]);
        if (chunks.in_memory(i) != nullptr || chunks.has_tail(i)) {
          const Selection region(format.region(coordinates));
          write_elements(draft, copy, region, read_new(from, source, region, {}), Cast::checked);
          continue;
        }
        places.push_back(i);
        new_keys.push_back(index::chunk_key(copy.id, coordinates));
        done += sizes.emplace_back(chunks.address(i).size);
      }
      stage_records(draft, draft.resume_edit(copy.id), new_keys, sizes,
                    [&](std::size_t i) { return chunks.payload(places[i]); });
      if (progress && done < source.stored_bytes) progress(done, source.stored_bytes);
    }
  });
  if (progress) progress(done, done);
}

void copy_elements(Draft& draft, GenerationReader& from, const Descriptor& source, const Descriptor& copy,
                   const CopyOptions& options) {
  if (source.nbytes() == 0) return;
  if (!source.mapped() && decodes_alike(source, copy)) return copy_records(draft, from, source, copy, options.progress);
  const std::vector<CopyPass> passes = passes_for(source, copy);
  std::unique_ptr<Temporary> last;
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    auto next =
        pass + 1 < passes.size() ? std::make_unique<Temporary>(draft.connection, source, passes[pass].chunks) : nullptr;
    copy_blocks(last ? Stored{last->draft, *last->tensor} : Stored{from, source}, next ? next->draft : draft,
                next ? *next->tensor : copy, passes[pass].block, options.cast,
                [&](std::uint64_t done, std::uint64_t total) {
                  if (options.progress) options.progress((pass * total + done) / passes.size(), total);
                });
    last = std::move(next);
  }
}

}  // namespace

DescriptorPointer copy_tensor(Draft& draft, GenerationReader& from, const Descriptor& source, std::string_view name,
                              const CopyOptions& options) {
  from.check_elements_visible(source, 0);
  from.note_extents(source, all_axes);
  const CreateOptions create = options_for(from, source, options);
  const bool is_twin = from.has_checksum(source) && &from.store() == &draft.store() && create.constant &&
                       create.storage == Storage::mapped && create.dtype == source.dtype;
  if (is_twin && !source.is_sealed) verify_if_checksummed(from, source);
  const auto fill = [&](const Descriptor& copy) {
    if (!source.is_ragged()) return copy_elements(draft, from, source, copy, options);
    const DescriptorPointer values = values_of(from, source);
    if (is_time(values->dtype) != is_time(copy.cell_type))
      fail<InvalidType>("ragged rows of {} do not convert to {}", to_string(values->dtype), to_string(copy.cell_type));
    resize_tensor(draft, *values_of(draft, copy), values->shape);
    copy_elements(draft, from, source, copy, {});
    copy_elements(draft, from, *values, *values_of(draft, copy), options);
  };
  return create_tensor(draft, name, create, fill, is_twin ? &source : nullptr);
}

}  // namespace tstore
