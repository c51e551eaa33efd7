#include "store/commit/staging.hpp"

#include "store/chunked/chunk_writer.hpp"
#include "store/chunked/stored_chunks.hpp"

namespace tstore {
namespace {

void stage(TensorEdit& edit, const std::string& key, const index::Address& address, std::optional<Patch> patch = {}) {
  if (!edit.base && !address) {
    edit.chunks.erase(key);
    return;
  }
  const std::size_t count_before = edit.chunks.size();
  StagedChunk& chunk = edit.chunks.try_emplace(edit.chunks.end(), key)->second;
  chunk.address = address;
  const bool replaced_whole_before = edit.chunks.size() == count_before && chunk.patches.empty();
  if (!patch) chunk.patches.clear();
  if (patch && !replaced_whole_before) chunk.patches.push_back(std::move(*patch));
}

void for_each_batch(std::span<const std::string> keys, std::size_t size, State::KeyVisitor visit) {
  for (std::size_t first = 0; first < keys.size(); first += size)
    visit(keys.subspan(first, std::min(size, keys.size() - first)));
}

/// Writes the pieces of one plan.
class PlanWriter {
 public:
  PlanWriter(Draft& draft, TensorEdit& edit, const ChunkFormat& format, const PlanPointer& plan, const View& source)
      : draft_(draft),
        edit_(edit),
        format_(format),
        plan_(plan),
        memory_(source.data()),
        conversion_{encoding_of(source), {format.tensor.dtype}, Cast::saturate} {}

  void write(ChunkWriter& writer, std::int64_t first, std::int64_t count) {
    std::vector<std::string> keys;
    std::vector<std::string> base_keys;
    std::vector<Job> jobs;
    for (std::int64_t number = first; number < first + count; ++number) {
      const Shape coordinates = plan_->coordinates(number);
      const std::int64_t inside = element_count(format_.region(coordinates).shape);
      const bool covers = plan_->piece(number).touches(inside);
      keys.push_back(format_.key(coordinates));
      // An edge chunk is never whole: a concurrent append may put elements in the rest of it.
      jobs.push_back({number, covers && inside * format_.item_bytes == format_.chunk_bytes,
                      covers ? std::nullopt : std::optional(base_keys.size())});
      if (!covers) base_keys.push_back(keys.back());
    }

    const StoredChunks bases(draft_, format_, base_keys);
    const auto addresses =
        writer.write(keys, [&](std::size_t i, MutableBytes scratch) { return assemble(jobs[i], bases, scratch); });
    for (std::size_t i = 0; i < keys.size(); ++i) stage(edit_, keys[i], addresses[i], patch_for(jobs[i]));
  }

 private:
  struct Job {
    std::int64_t piece;
    bool whole;
    /// Absent if the piece sets every element inside the tensor, so that even a damaged chunk can be replaced.
    std::optional<std::size_t> base;
  };

  [[nodiscard]] Bytes assemble(const Job& job, const StoredChunks& bases, MutableBytes scratch) const {
    const Piece piece = plan_->piece(job.piece);
    if (conversion_.from == conversion_.to && piece.is_whole_copy(format_.item_bytes, format_.chunk_bytes)) {
      return {memory_ + piece.memory_offset, format_.chunk_bytes};
    }
    if (job.base) {
      bases.decode(*job.base, scratch);
    } else if (!job.whole) {
      fill_with(scratch, format_.tensor.fill_bytes());
    }
    piece.scatter(conversion_, memory_, scratch.data());
    return scratch;
  }

  std::optional<Patch> patch_for(const Job& job) {
    if (job.whole) return std::nullopt;
    if (!plan_kept_) plan_kept_ = draft_.can_keep(format_.tensor, *plan_);
    return *plan_kept_ ? std::optional(Patch{plan_, job.piece}) : std::nullopt;
  }

  Draft& draft_;
  TensorEdit& edit_;
  const ChunkFormat& format_;
  const PlanPointer& plan_;
  const std::byte* memory_;
  const Conversion conversion_;
  std::optional<bool> plan_kept_;
};

enum class Fate { kept, cut, dropped };

Fate fate_under(const Shape& shape, const Box& region) {
  Fate fate = Fate::kept;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (region.origin[axis] >= shape[axis]) return Fate::dropped;
    if (region.origin[axis] + region.shape[axis] > shape[axis]) fate = Fate::cut;
  }
  return fate;
}

void fill_outside(const Shape& shape, const Box& region, const Descriptor& tensor, MutableBytes elements) {
  const View chunk(
      View::Memory{.data = elements.data(), .dtype = tensor.dtype, .shape = tensor.chunks, .writable = true});
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    chunk.slice(axis, {shape[axis] - region.origin[axis]}).assign(tensor.fill_view());
}

}  // namespace

void stage_write(Draft& draft, TensorEdit& edit, const Resolved& selection, const View& source) {
  const DescriptorPointer tensor = edit.current;
  const ChunkFormat format(*tensor);
  const View memory = source.broadcast_to(selection.result_shape);
  ChunkWriter writer(draft.context, draft.segments, format);
  const auto batch = static_cast<std::int64_t>(writer.batch_size());
  for_each_plan(selection, tensor->chunks, format.item_bytes, memory.strides(), [&](const PlanPointer& plan) {
    PlanWriter pieces(draft, edit, format, plan, memory);
    for (std::int64_t first = 0; first < plan->size(); first += batch)
      pieces.write(writer, first, std::min(batch, plan->size() - first));
  });
}

void stage_shrink(Draft& draft, TensorEdit& edit, const Shape& shape) {
  const DescriptorPointer tensor = edit.current;
  const ChunkFormat format(*tensor);
  const auto region_of = [&](std::string_view key) { return format.region(format.coordinates(key)); };
  const bool only_first_axis =
      std::equal(shape.begin() + 1, shape.end(), tensor->shape.begin() + 1, std::greater_equal());
  ChunkWriter writer(draft.context, draft.segments, format);

  draft.for_each_written(
      *tensor, only_first_axis ? shape[0] / tensor->chunks[0] : 0, [&](std::span<const std::string> keys) {
        std::vector<std::string> cut;
        for (const std::string& key : keys) {
          const Fate fate = fate_under(shape, region_of(key));
          if (fate == Fate::dropped) stage(edit, key, {});
          if (fate == Fate::cut) cut.push_back(key);
        }
        for_each_batch(cut, writer.batch_size(), [&](std::span<const std::string> batch) {
          const StoredChunks old(draft, format, batch);
          const auto addresses = writer.write(batch, [&](std::size_t i, MutableBytes scratch) -> Bytes {
            old.decode(i, scratch);
            fill_outside(shape, region_of(batch[i]), *tensor, scratch);
            return scratch;
          });
          for (std::size_t i = 0; i < batch.size(); ++i) stage(edit, batch[i], addresses[i]);
        });
      });
}

void stage_merge(Draft& draft, TensorEdit& edit, std::span<const std::string> keys, State& newer) {
  const DescriptorPointer tensor = edit.current;
  const ChunkFormat format(*tensor);
  ChunkWriter writer(draft.context, draft.segments, format);
  for_each_batch(keys, writer.batch_size(), [&](std::span<const std::string> batch) {
    const StoredChunks ours(draft, format, batch);
    const StoredChunks theirs(newer, format, batch);
    const auto addresses = writer.write(batch, [&](std::size_t i, MutableBytes scratch) -> Bytes {
      const Scratch written = make_scratch(format.chunk_bytes);
      ours.decode(i, {written.get(), format.chunk_bytes});
      theirs.decode(i, scratch);
      for (const auto& [plan, piece] : edit.chunks.at(batch[i]).patches)
        plan->piece(piece).transfer(tensor->dtype, written.get(), scratch.data());
      return scratch;
    });
    for (std::size_t i = 0; i < batch.size(); ++i) edit.chunks.at(batch[i]).address = addresses[i];
  });
}

}  // namespace tstore
