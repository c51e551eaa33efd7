#include "store/reduce/sources.hpp"

#include "store/chunked/chunk_visit.hpp"
#include "store/mapped/advice.hpp"
#include "store/plan/blocks.hpp"

namespace tstore {
namespace {

/// With its converted copy, a block stays in the processor's cache.
constexpr std::int64_t mapped_block_bytes = 256 << 10;
/// Up to so many, looking up each chunk is quick.
constexpr std::int64_t least_listed_blocks = 4096;

/// The position in the tensor of a box's first element.
Shape corner_of(const Resolved& selection, const Box& box) {
  Shape corner = selection.tensor_shape;
  for (const auto& [axis, positions, result_axis] : selection.ranges)
    corner[axis] = positions.start + (result_axis ? box.origin[*result_axis] * positions.step : 0);
  return corner;
}

/// A box of the selection's result, in the elements of the chunk that it lies in.
View view_in(const std::byte* chunk, const Shape& chunks, DType dtype, const Resolved& selection, const Box& box) {
  const Shape corner = corner_of(selection, box);
  const Shape chunk_strides = c_strides(chunks, item_size(dtype));
  Shape strides = Shape::filled(box.shape.size(), 0);
  for (const auto& [axis, positions, result_axis] : selection.ranges) {
    chunk += corner[axis] % chunks[axis] * chunk_strides[axis];
    if (result_axis && box.shape[*result_axis] > 1) strides[*result_axis] = positions.step * chunk_strides[axis];
  }
  return View(View::Memory{.data = chunk, .dtype = dtype, .shape = box.shape, .strides = strides});
}

class ChunkSource final : public BlockSource {
 public:
  ChunkSource(GenerationReader& reader, const Descriptor& tensor, const Resolved& selection)
      : BlockSource(tensor.dtype, BlockGrid(selection, tensor.chunks, 0)),
        reader_(reader),
        selection_(selection),
        format_(tensor),
        visit_(reader, format_, element_count(grid.counts())) {
    fill = tensor.fill_view();
  }

  void open(std::span<const Box> boxes) override {
    reader_.connection.check_interrupt();
    open_.reset();
    open_ = expected_ ? std::move(expected_) : look_up(boxes);
  }

  /// A remote's chunks would be fetched, and take as much memory again.
  void expect(std::span<const Box> boxes) override {
    if (!reader_.is_remote() && !boxes.empty()) expected_ = look_up(boxes);
  }

  void with_block(std::size_t i, const Box& box, FunctionRef<void(const View&)> use) const override {
    const auto part_of = [&](const std::byte* chunk) {
      return view_in(chunk, format_.tensor.chunks, dtype, selection_, box);
    };
    visit_.use_chunk(*open_->chunks, i,
                     {nullptr, [&](Bytes chunk) { return extent_of(part_of(chunk.data())); },
                      [&](const std::byte* chunk) {
                        if (chunk != nullptr) use(part_of(chunk));
                      }});
  }

  bool list_written(FunctionRef<void(const Shape&)> visit) override {
    const std::int64_t blocks = element_count(grid.counts());
    // A small slice of much data must not pay for a list of all its chunks.
    if (blocks < least_listed_blocks || std::cmp_less_equal(blocks, format_.tensor.stored_bytes / format_.chunk_bytes))
      return false;
    reader_.for_each_written(format_.tensor, 0, [&](std::span<const std::string> keys) {
      for (const std::string& key : keys) {
        if (const auto position = block_in(format_.region(format_.coordinates(key)))) visit(*position);
      }
    });
    return true;
  }

 private:
  struct Window {
    std::vector<std::string> keys;
    std::optional<StoredChunks> chunks;
  };

  [[nodiscard]] std::unique_ptr<Window> look_up(std::span<const Box> boxes) const {
    auto window = std::make_unique<Window>();
    for (const Box& box : boxes) {
      Shape coordinates = corner_of(selection_, box);
      std::ranges::transform(coordinates, format_.tensor.chunks, coordinates.begin(), std::divides());
      window->keys.push_back(format_.key(coordinates));
    }
    window->chunks.emplace(reader_, format_, window->keys);
    return window;
  }

  [[nodiscard]] std::optional<Shape> block_in(const Box& region) const {
    Shape position = Shape::filled(grid.shape().size(), 0);
    for (const auto& [axis, positions, result_axis] : selection_.ranges) {
      const auto [start, step, count] = positions;
      const std::int64_t low = region.origin[axis];
      const std::int64_t high = low + region.shape[axis] - 1;
      const std::int64_t index =
          divide_up(std::max<std::int64_t>(step > 0 ? low - start : start - high, 0), std::abs(step));
      if (index >= count || start + index * step < low || start + index * step > high) return std::nullopt;
      if (result_axis) position[*result_axis] = grid.position_of(*result_axis, index);
    }
    return position;
  }

  GenerationReader& reader_;
  const Resolved& selection_;
  const ChunkFormat format_;
  const ChunkVisit visit_;
  std::unique_ptr<Window> open_;
  std::unique_ptr<Window> expected_;
};

class MappedSource final : public BlockSource {
 public:
  MappedSource(Connection& connection, const Descriptor& tensor, const Resolved& selection)
      : BlockSource(tensor.dtype,
                    BlockGrid(selection, {}, mapped_block_bytes / static_cast<std::int64_t>(item_size(tensor.dtype)))),
        connection_(connection),
        selection_(selection),
        elements_(MappedFile(connection, tensor).elements(Mapping::Access::read)) {}

  /// Only asks for the pages that are on disk.
  void open(std::span<const Box> boxes) override {
    connection_.check_interrupt();
    const Shape no_strides = Shape::filled(grid.shape().size(), 0);
    for (const Box& box : boxes) {
      for_each_plan(crop(selection_, box), selection_.tensor_shape, item_size(dtype), no_strides,
                    [&](const PlanPointer& plan) {
                      for_each_advised_window(elements_, plan->piece(0), item_size(dtype), [](const Piece&) {});
                    });
    }
  }

  void with_block(std::size_t /*i*/, const Box& box, FunctionRef<void(const View&)> use) const override {
    use(view_in(elements_.bytes.data(), selection_.tensor_shape, dtype, selection_, box));
  }

 private:
  Connection& connection_;
  const Resolved& selection_;
  const MappedElements elements_;
};

class ReadSource final : public BlockSource {
 public:
  ReadSource(DType dtype, BlockGrid grid, std::function<View(const Box&)> read)
      : BlockSource(dtype, std::move(grid)), read_(std::move(read)) {}

  void open(std::span<const Box> boxes) override {
    blocks_.clear();
    std::ranges::transform(boxes, std::back_inserter(blocks_), read_);
  }

  void with_block(std::size_t i, const Box& /*box*/, FunctionRef<void(const View&)> use) const override {
    use(blocks_[i]);
  }

 private:
  std::function<View(const Box&)> read_;
  std::vector<View> blocks_;
};

class ArraySource final : public BlockSource {
 public:
  explicit ArraySource(const BlockArray& array)
      : BlockSource(array.dtype, BlockGrid(array.shape, array.block)), array_(array) {}

  void open(std::span<const Box> /*boxes*/) override {}

  void with_block(std::size_t /*i*/, const Box& box, FunctionRef<void(const View&)> use) const override {
    const View block = array_.read(box);
    if (block.shape() != box.shape || block.dtype() != dtype) {
      fail<InvalidArgument>("a block is {} of shape {}, where {} of shape {} was wanted", to_string(block.dtype()),
                            to_string(block.shape()), to_string(dtype), to_string(box.shape));
    }
    use(block);
  }

 private:
  const BlockArray& array_;
};

}  // namespace

std::unique_ptr<BlockSource> source_in_place(GenerationReader& reader, const Descriptor& tensor,
                                             const Resolved& selection) {
  if (tensor.mapped()) return std::make_unique<MappedSource>(reader.connection, tensor, selection);
  return std::make_unique<ChunkSource>(reader, tensor, selection);
}

std::unique_ptr<BlockSource> source_by_reading(DType dtype, BlockGrid grid, std::function<View(const Box&)> read) {
  return std::make_unique<ReadSource>(dtype, std::move(grid), std::move(read));
}

std::unique_ptr<BlockSource> source_of(const BlockArray& array) {
  static_cast<void>(element_count(array.shape));
  if (array.block.size() != array.shape.size() ||
      std::ranges::any_of(array.block, [](std::int64_t extent) { return extent < 1; }))
    fail<InvalidArgument>("blocks {} must give a positive length for each axis of shape {}", to_string(array.block),
                          to_string(array.shape));
  return std::make_unique<ArraySource>(array);
}

}  // namespace tstore
