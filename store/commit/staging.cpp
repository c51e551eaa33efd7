#include "store/commit/staging.hpp"

#include "store/chunked/chunk_writer.hpp"
#include "store/chunked/stored_chunks.hpp"
#include "store/plan/boxes.hpp"
#include "store/schema/checks.hpp"

namespace tstore {
namespace {

constexpr std::size_t max_open_bytes = 64 << 20;
// Below this, visiting each chunk of a selection is quick, and unlike a search for the written ones conflicts with no
// other writer.
constexpr std::int64_t least_searched_chunks = 16384;
constexpr std::uint64_t least_record_bytes = 16;
constexpr std::int64_t max_tail_append_bytes = 8 << 10;
// Deleting a tensor rewrites its tail, which must fit in the room that the index keeps on a full disk.
constexpr std::size_t max_tail_bytes = 64 << 10;
constexpr std::uint32_t max_tail_appends = 256;

/// Records which elements a write set. Without a patch, it set them all.
StagedChunk& note_write(TensorEdit& edit, const std::string& key, std::optional<Patch> patch) {
  const std::size_t count_before = edit.chunks.size();
  StagedChunk& chunk = edit.chunks.try_emplace(edit.chunks.end(), key)->second;
  const bool replaced_whole_before = edit.chunks.size() == count_before && chunk.patches.empty();
  if (!patch) chunk.patches.clear();
  if (patch && !replaced_whole_before) chunk.patches.push_back(std::move(*patch));
  return chunk;
}

void set_record(Draft& draft, StagedChunk& chunk, const index::Address& address) {
  chunk.elements.reset();
  if (const index::Address earlier = std::exchange(chunk.address, address)) draft.segments.discard(earlier);
}

void stage(Draft& draft, TensorEdit& edit, const std::string& key, const index::Address& address,
           std::optional<Patch> patch = {}) {
  set_record(draft, note_write(edit, key, std::move(patch)), address);
  if (!edit.base && !address) edit.chunks.erase(key);
}

void for_each_batch(std::span<const std::string> keys, std::size_t size, GenerationReader::KeyVisitor visit) {
  for (std::size_t first = 0; first < keys.size(); first += size)
    visit(keys.subspan(first, std::min(size, keys.size() - first)));
}

/// Writes the pieces of one plan.
class PlanWriter {
 public:
  PlanWriter(Draft& draft, TensorEdit& edit, const ChunkFormat& format, const PlanPointer& plan, const View& source,
             bool skip_equal)
      : draft_(draft),
        edit_(edit),
        format_(format),
        plan_(plan),
        memory_(source.data()),
        conversion_{encoding_of(source), {format.tensor.dtype}, Cast::saturate},
        skips_equal_(skip_equal),
        is_small_(
            std::cmp_less_equal(plan->size(), std::max<std::size_t>(max_open_bytes / 2 / format.chunk_bytes, 1))) {}

  /// Widens `staged` by the chunks that it stages.
  void write(ChunkWriter& writer, std::span<const std::int64_t> pieces, std::optional<Box>& staged) {
    std::vector<std::string> keys;
    std::vector<std::string> base_keys;
    std::vector<Job> jobs;
    for (const std::int64_t number : pieces) {
      const Shape coordinates = plan_->coordinates(number);
      const std::int64_t inside = element_count(format_.region(coordinates).shape);
      const bool covers = plan_->piece(number).touches(inside);
      // An edge chunk is never whole: a concurrent append may put elements in the rest of it.
      const Job job{number, covers && inside * format_.item_bytes == format_.chunk_bytes,
                    covers ? std::nullopt : std::optional(base_keys.size())};
      std::string key = format_.key(coordinates);
      if (is_small_ && edit_.chunks.contains(key)) {
        write_in_memory(job, key);
        widen(staged, format_.region(coordinates));
        continue;
      }
      if (!covers) base_keys.push_back(key);
      keys.push_back(std::move(key));
      jobs.push_back(job);
    }
    const StoredChunks bases(draft_, format_, base_keys);
    const StoredChunks before(draft_, format_, skips_equal_ ? std::span(keys) : std::span<std::string>());
    const auto addresses = writer.write(keys, [&](std::size_t i, MutableBytes scratch) {
      const Bytes elements = assemble(jobs[i], bases, scratch);
      jobs[i].is_skipped = skips_equal_ && holds(before, i, elements);
      return jobs[i].is_skipped ? Bytes() : elements;
    });
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (jobs[i].is_skipped) continue;
      stage(draft_, edit_, keys[i], addresses[i], patch_for(jobs[i]));
      widen(staged, format_.region(plan_->coordinates(jobs[i].piece)));
    }
  }

 private:
  struct Job {
    std::int64_t piece;
    bool whole;
    /// Absent if the piece sets every element inside the tensor, so that even a damaged chunk can be replaced.
    std::optional<std::size_t> base;
    bool is_skipped = false;
  };

  /// A damaged chunk does not, since overwriting is how it is mended.
  [[nodiscard]] bool holds(const StoredChunks& chunks, std::size_t i, Bytes elements) const try {
    const Scratch stored = make_scratch(format_.chunk_bytes);
    chunks.decode(i, {stored.get(), format_.chunk_bytes});
    return std::memcmp(stored.get(), elements.data(), elements.size()) == 0;
  } catch (const Corrupt&) {
    return false;
  }

  void write_in_memory(const Job& job, const std::string& key) {
    StagedChunk& chunk = note_write(edit_, key, patch_for(job));
    if (!chunk.elements) {
      Scratch elements = make_scratch(format_.chunk_bytes);
      StoredChunks(draft_, format_, {&key, 1}).decode(0, {elements.get(), format_.chunk_bytes});
      chunk.elements = std::move(elements);
      draft_.open_chunks[format_.tensor.id].insert(key);
      draft_.open_bytes += format_.chunk_bytes;
    }
    plan_->piece(job.piece).scatter(conversion_, memory_, chunk.elements.get());
  }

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
  const bool skips_equal_;
  const bool is_small_;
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

/// Whether every element of `source` is one that the tensor would store as its fill value.
bool is_only_fill(const View& source, const Descriptor& tensor) {
  View one = source;
  for (std::size_t axis = source.ndim(); axis-- > 0;) {
    if (source.shape()[axis] == 0 || (source.shape()[axis] > 1 && source.strides()[axis] != 0)) return false;
    one = one.take(static_cast<int>(axis), 0);
  }
  return is_filled_with(extent_of(one.copy(tensor.dtype, Cast::saturate)), tensor.fill_bytes());
}

/// A bound on the chunks that Draft::for_each_written goes through.
std::uint64_t most_written_chunks(const Draft& draft, const TensorEdit& edit) {
  const std::uint64_t in_store = IndexRead(draft.store()).transaction.count(index::Table::chunks);
  return edit.chunks.size() + std::min(in_store, edit.current->stored_bytes / least_record_bytes);
}

}  // namespace

std::optional<Box> stage_write(Draft& draft, TensorEdit& edit, const Resolved& selection, const View& source,
                               bool skip_equal) {
  std::optional<Box> staged;
  const DescriptorPointer tensor = edit.current;
  const ChunkFormat format(*tensor);
  const View memory = source.broadcast_to(selection.result_shape);
  ChunkWriter writer(draft.connection, draft.segments, format);
  for_each_plan(selection, tensor->chunks, format.item_bytes, memory.strides(), [&](const PlanPointer& plan) {
    // Before the write and not after it, so that one chunk larger than the limit can stay open too.
    if (draft.open_bytes > std::max(max_open_bytes, format.chunk_bytes)) write_open_chunks(draft);
    // Leaving a chunk out is right only while nobody else changes it.
    if (skip_equal) draft.note_read(*tensor, plan);
    PlanWriter plan_writer(draft, edit, format, plan, memory, skip_equal);
    std::vector<std::int64_t> batch;
    const auto add = [&](std::int64_t piece) {
      batch.push_back(piece);
      if (batch.size() == writer.batch_size()) plan_writer.write(writer, std::exchange(batch, {}), staged);
    };
    // The fill value changes only the chunks that were written, of which a sparse tensor has few.
    if (plan->size() > least_searched_chunks && is_only_fill(source, *tensor) &&
        std::cmp_less(most_written_chunks(draft, edit), plan->size())) {
      draft.for_each_written(*tensor, 0, [&](std::span<const std::string> keys) {
        for (const std::string& key : keys) {
          if (const auto piece = plan->find(format.coordinates(key))) add(*piece);
        }
      });
    } else {
      for (std::int64_t piece = 0; piece < plan->size(); ++piece) add(piece);
    }
    plan_writer.write(writer, batch, staged);
  });
  return staged;
}

void stage_records(Draft& draft, TensorEdit& edit, std::span<const std::string> keys,
                   std::span<const std::uint32_t> sizes, FunctionRef<Bytes(std::size_t)> payload) {
  const ChunkFormat format(*edit.current);
  const auto addresses = ChunkWriter(draft.connection, draft.segments, format).copy(keys, sizes, payload);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    stage(draft, edit, keys[i], addresses[i]);
    widen(edit.written, format.region(format.coordinates(keys[i])));
  }
}

void stage_removal(Draft& draft, TensorEdit& edit, const std::string& key) { stage(draft, edit, key, {}); }

bool try_stage_in_tail(Draft& draft, TensorEdit& edit, const View& rows) {
  if (!draft.is_one_call() || !edit.base || edit.base->mapped()) return false;
  const Descriptor& tensor = *edit.base;
  const std::int64_t count = rows.shape()[0];
  const std::int64_t bytes = byte_count(rows.shape(), item_size(tensor.dtype));
  if (bytes > max_tail_append_bytes || !same_rows(tensor.chunks, tensor.shape) ||
      count >= tensor.chunks[0] - tensor.shape[0] % tensor.chunks[0] || tensor.tail.appends >= max_tail_appends ||
      (tensor.tail.rows + count) * tensor.chunk_row_bytes() > max_tail_bytes || ChunkFormat(tensor).lossy()) {
    return false;
  }
  edit.tail_rows.resize(bytes);
  View(View::Memory{.data = edit.tail_rows.data(), .dtype = tensor.dtype, .shape = rows.shape(), .writable = true})
      .assign(rows, Cast::saturate);
  return true;
}

void fold_tail(Draft& draft, TensorEdit& edit) {
  const DescriptorPointer tensor = edit.current;
  const std::array keys{tensor->tail_chunk()};
  if (!tensor->tail || edit.chunks.contains(keys[0])) return;
  const ChunkFormat format(*tensor);
  const StoredChunks old(draft, format, keys);
  const auto addresses =
      ChunkWriter(draft.connection, draft.segments, format).write(keys, [&](std::size_t, MutableBytes scratch) {
        old.decode(0, scratch);
        return Bytes(scratch);
      });
  stage(draft, edit, keys[0], addresses[0], Patch{});
}

void write_open_chunks(Draft& draft) {
  for (const auto& [id, opened] : draft.open_chunks) {
    TensorEdit& edit = draft.resume_edit(id);
    std::vector<std::string> keys;
    std::ranges::copy_if(opened, std::back_inserter(keys), [&](const std::string& key) {
      return edit.chunks.contains(key) && edit.chunks.at(key).elements;
    });
    const DescriptorPointer tensor = edit.current;
    const ChunkFormat format(*tensor);
    ChunkWriter writer(draft.connection, draft.segments, format);
    for_each_batch(keys, writer.batch_size(), [&](std::span<const std::string> batch) {
      const auto addresses = writer.write(batch, [&](std::size_t i, MutableBytes) {
        return Bytes(edit.chunks.at(batch[i]).elements.get(), format.chunk_bytes);
      });
      for (std::size_t i = 0; i < batch.size(); ++i) set_record(draft, edit.chunks.at(batch[i]), addresses[i]);
    });
  }
  draft.open_chunks.clear();
  draft.open_bytes = 0;
}

void stage_shrink(Draft& draft, TensorEdit& edit, const Shape& shape) {
  const DescriptorPointer tensor = edit.current;
  const ChunkFormat format(*tensor);
  const auto region_of = [&](std::string_view key) { return format.region(format.coordinates(key)); };
  const bool only_first_axis =
      std::equal(shape.begin() + 1, shape.end(), tensor->shape.begin() + 1, std::greater_equal());
  ChunkWriter writer(draft.connection, draft.segments, format);

  draft.for_each_written(
      *tensor, only_first_axis ? shape[0] / tensor->chunks[0] : 0, [&](std::span<const std::string> keys) {
        std::vector<std::string> cut;
        for (const std::string& key : keys) {
          const Fate fate = fate_under(shape, region_of(key));
          if (fate == Fate::dropped) stage(draft, edit, key, {});
          if (fate == Fate::cut) cut.push_back(key);
        }
        for_each_batch(cut, writer.batch_size(), [&](std::span<const std::string> batch) {
          const StoredChunks old(draft, format, batch);
          const auto addresses = writer.write(batch, [&](std::size_t i, MutableBytes scratch) -> Bytes {
            old.decode(i, scratch);
            fill_outside(shape, region_of(batch[i]), *tensor, scratch);
            return scratch;
          });
          for (std::size_t i = 0; i < batch.size(); ++i) stage(draft, edit, batch[i], addresses[i]);
        });
      });
}

void stage_merge(Draft& draft, TensorEdit& edit, std::span<const std::string> keys, GenerationReader& newer) {
  const DescriptorPointer tensor = edit.current;
  const ChunkFormat format(*tensor);
  const DescriptorPointer newer_tensor = newer.descriptor(tensor->id);
  const ChunkFormat newer_format(*newer_tensor);
  ChunkWriter writer(draft.connection, draft.segments, format);
  for_each_batch(keys, writer.batch_size(), [&](std::span<const std::string> batch) {
    const StoredChunks ours(draft, format, batch);
    const StoredChunks theirs(newer, newer_format, batch);
    const auto addresses = writer.write(batch, [&](std::size_t i, MutableBytes scratch) -> Bytes {
      const Scratch written = make_scratch(format.chunk_bytes);
      ours.decode(i, {written.get(), format.chunk_bytes});
      theirs.decode(i, scratch);
      for (const auto& [plan, piece] : edit.chunks.at(batch[i]).patches) {
        if (plan) plan->piece(piece).transfer(tensor->dtype, written.get(), scratch.data());
      }
      return scratch;
    });
    for (std::size_t i = 0; i < batch.size(); ++i) set_record(draft, edit.chunks.at(batch[i]), addresses[i]);
  });
}

}  // namespace tstore
