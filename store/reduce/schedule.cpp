#include "store/reduce/schedule.hpp"

#include <deque>

#include "mmap/base/fail.hpp"
#include "mmap/base/parallel.hpp"
#include "store/reduce/accumulator.hpp"

namespace tstore {
namespace {

constexpr std::int64_t least_run_bytes = 2 << 20;
/// Merging runs is the work of one thread, so a run reads far more than it holds.
constexpr std::int64_t read_per_held_byte = 16;
constexpr std::int64_t step_bytes = 1 << 20;
constexpr std::int64_t max_step_blocks = 256;
constexpr std::int64_t max_held_bytes = 128 << 20;
constexpr std::size_t least_window_runs = 32;
constexpr std::int64_t max_window_bytes = 256 << 20;

/// The blocks that share their outputs are a tile. Blocks are numbered tile by tile, and a tile is cut into runs whose
/// length follows from the shapes alone. One thread at a time folds a run in order, and a tile's runs are merged in
/// order. Each window takes a step in each of several runs.
class Schedule {
 public:
  Schedule(const Recipe& recipe, BlockSource& source, View result, unsigned threads)
      : recipe_(recipe),
        source_(source),
        result_(std::move(result)),
        threads_(threads),
        tiles_(on_axes(source.grid.counts(), recipe.kept_axes)),
        layers_(on_axes(source.grid.counts(), recipe.reduced_axes)),
        tile_blocks_(element_count(layers_)),
        block_count_(element_count(source.grid.counts())) {
    const std::int64_t block_bytes = byte_count(source.grid.block(), item_size(source.dtype));
    const std::int64_t held = byte_count(on_axes(source.grid.block(), recipe.kept_axes), recipe.bytes_per_output());
    run_blocks_ = std::max<std::int64_t>(std::max(least_run_bytes, read_per_held_byte * held) / block_bytes, 1);
    step_blocks_ = std::clamp<std::int64_t>(step_bytes / block_bytes, 1, max_step_blocks);
    const std::int64_t affordable = std::min(max_held_bytes / held, max_window_bytes / block_bytes);
    window_runs_ =
        std::clamp<std::size_t>(affordable, 1, std::max<std::size_t>(least_window_runs, std::size_t{4} * threads));
  }

  void run() {
    if (block_count_ == 0 || list_if_sparse()) {
      const View unwritten = View::uninitialized(recipe_.result, {});
      Accumulator(recipe_, 1).finish(source_.fill, unwritten);
      result_.assign(unwritten);
    }
    for (Step step = plan_step(); !step.parts.empty();) {
      Step next = plan_step();
      source_.open(step.boxes);
      source_.expect(next.boxes);
      parallel_for(step.parts.size(), threads_, [&](std::size_t i) { fold(step.parts[i], step.boxes); });
      for (std::size_t i = 0; i < step.retiring; ++i, --retiring_, runs_.pop_front()) retire(runs_.front());
      step = std::move(next);
    }
  }

 private:
  /// Its blocks are given by their places in the order of visits.
  struct Run {
    std::int64_t next;
    std::int64_t end;
    bool starts_tile;
    bool ends_tile;
    std::optional<Accumulator> totals;
    Box outputs;
  };
  /// Some of a step's boxes.
  struct Part {
    Run* run;
    std::size_t first;
    std::size_t end;
    bool ends_run;
  };
  /// It is planned while the one before has yet to be taken.
  struct Step {
    std::vector<Box> boxes;
    std::vector<Part> parts;
    /// How many runs are merged after it.
    std::size_t retiring = 0;
  };

  [[nodiscard]] std::int64_t number_at(std::int64_t place) const { return written_ ? (*written_)[place] : place; }

  bool list_if_sparse() {
    std::vector<std::int64_t> numbers;
    const auto is_sparse = [&] { return std::ssize(numbers) <= block_count_ / 4; };
    const bool is_listed = source_.list_written([&](const Shape& position) {
      std::int64_t number = 0;
      for (const Shape* axes : {&recipe_.kept_axes, &recipe_.reduced_axes}) {
        for (const std::int64_t axis : *axes) number = number * source_.grid.counts()[axis] + position[axis];
      }
      if (is_sparse()) numbers.push_back(number);
    });
    if (!is_listed || !is_sparse()) return false;
    std::ranges::sort(numbers);
    block_count_ = std::ssize(numbers);
    written_ = std::move(numbers);
    return true;
  }

  void start_run() {
    const std::int64_t tile = number_at(next_) / tile_blocks_;
    std::int64_t tile_end = (tile + 1) * tile_blocks_;
    if (written_) tile_end = std::ranges::lower_bound(*written_, tile_end) - written_->begin();
    const std::int64_t end = std::min(next_ + run_blocks_, tile_end);
    runs_.push_back({next_, end, next_ == 0 || number_at(next_ - 1) / tile_blocks_ != tile, end == tile_end});
    next_ = end;
  }

  [[nodiscard]] Box box_at(std::int64_t place) const {
    const Shape tile = position_at(number_at(place) / tile_blocks_, tiles_);
    const Shape layer = position_at(number_at(place) % tile_blocks_, layers_);
    Shape position = source_.grid.counts();
    for (std::size_t i = 0; i < tile.size(); ++i) position[recipe_.kept_axes[i]] = tile[i];
    for (std::size_t i = 0; i < layer.size(); ++i) position[recipe_.reduced_axes[i]] = layer[i];
    return source_.grid.box(position);
  }

  Step plan_step() {
    while (next_ < block_count_ && runs_.size() - retiring_ < window_runs_) start_run();
    Step step;
    for (std::size_t number = retiring_; number < runs_.size(); ++number) {
      Run& run = runs_[number];
      const std::size_t first = step.boxes.size();
      for (std::int64_t i = 0; i < step_blocks_ && run.next < run.end; ++i) step.boxes.push_back(box_at(run.next++));
      if (first < step.boxes.size()) step.parts.push_back({&run, first, step.boxes.size(), run.next == run.end});
    }
    for (; retiring_ < runs_.size() && runs_[retiring_].next == runs_[retiring_].end; ++retiring_) ++step.retiring;
    return step;
  }

  void fold(const Part& part, std::span<const Box> boxes) const {
    Run& run = *part.run;
    if (!run.totals) {
      const Box& box = boxes[part.first];
      run.outputs = {on_axes(box.origin, recipe_.kept_axes), on_axes(box.shape, recipe_.kept_axes)};
      run.totals.emplace(recipe_, element_count(run.outputs.shape));
    }
    for (std::size_t i = part.first; i < part.end; ++i)
      source_.with_block(i, boxes[i], [&](const View& block) { run.totals->add(block); });
    if (!part.ends_run || !run.starts_tile || !run.ends_tile) return;
    run.totals->finish(source_.fill, result_.crop(run.outputs));
    run.totals.reset();
  }

  void retire(Run& run) {
    if (!run.totals) return;
    if (run.starts_tile) {
      tile_ = std::move(run.totals);
    } else {
      tile_->merge(*run.totals);
    }
    if (run.ends_tile) tile_->finish(source_.fill, result_.crop(run.outputs));
  }

  const Recipe& recipe_;
  BlockSource& source_;
  /// With the kept axes alone.
  const View result_;
  const unsigned threads_;
  /// The grid along the kept axes, and along the others.
  const Shape tiles_;
  const Shape layers_;
  const std::int64_t tile_blocks_;
  std::int64_t block_count_;
  std::int64_t run_blocks_;
  std::int64_t step_blocks_;
  std::size_t window_runs_;
  /// The numbers of the blocks to visit, if not all.
  std::optional<std::vector<std::int64_t>> written_;
  std::int64_t next_ = 0;
  std::deque<Run> runs_;
  /// How many of the first runs are done once the planned steps are.
  std::size_t retiring_ = 0;
  std::optional<Accumulator> tile_;
};

}  // namespace

View run_reduction(Reduction reduction, BlockSource& source, const ReduceOptions& options, unsigned threads) {
  const Shape& shape = source.grid.shape();
  const Recipe recipe(reduction, source.dtype, shape, options);
  Shape with_ones = shape;
  for (const std::int64_t axis : recipe.reduced_axes) with_ones[axis] = 1;
  const Shape kept = on_axes(shape, recipe.kept_axes);
  const Shape& wanted = options.keepdims ? with_ones : kept;
  View result = options.into ? *options.into : View::uninitialized(recipe.result, wanted);
  if (result.shape() != wanted || result.dtype() != recipe.result) {
    fail<InvalidArgument>("the result is {} of shape {}, but the destination is {} of shape {}",
                          to_string(recipe.result), to_string(wanted), to_string(result.dtype()),
                          to_string(result.shape()));
  }
  if (result.size() > 0) Schedule(recipe, source, result.reshape(kept), threads).run();
  return result;
}

}  // namespace tstore
