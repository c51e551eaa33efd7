#include "store/operations/diff.hpp"

#include "buffers/view/copy.hpp"
#include "store/chunked/chunk_record.hpp"
#include "store/generations/changes.hpp"
#include "store/generations/tails.hpp"
#include "store/operations/elements.hpp"
#include "store/plan/blocks.hpp"
#include "store/plan/boxes.hpp"
#include "store/schema/ragged_parts.hpp"

namespace tstore {
namespace {

constexpr std::int64_t compared_run_bytes = 256 << 10;

struct Side {
  GenerationReader& reader;
  const Descriptor& tensor;
};

void add_box(std::vector<Box>& boxes, const Descriptor& tensor, const Box& box) {
  if (element_count(box.shape) == 0) return;
  append_joining(boxes, tensor.is_ragged() ? Box{shape_of_cells(box.origin), shape_of_cells(box.shape)} : box);
}

bool has_equal_box(const Side& one, const Side& other, const Box& box) {
  const View ours = read_new(one.reader, one.tensor, Selection(box), {});
  const View theirs = read_new(other.reader, other.tensor, Selection(box), {});
  return text_of(extent_of(ours)) == text_of(extent_of(theirs));
}

bool is_described_alike(const Descriptor& a, const Descriptor& b) {
  return std::tie(a.dtype, a.cell_type, a.shape, a.dims) == std::tie(b.dtype, b.cell_type, b.shape, b.dims);
}

bool shows_elements(const Side& side) try {
  side.reader.check_elements_visible(side.tensor, 0);
  return true;
} catch (const Unsupported&) {
  return false;
}

void add_mapped(std::vector<Box>& boxes, const Side& old, const Side& now, const Box& common) {
  const Descriptor& a = old.tensor;
  const Descriptor& b = now.tensor;
  if (a.constant && b.constant && a.shape == b.shape && a.content_checksum == b.content_checksum) return;
  if (a.id != b.id) return add_box(boxes, a, common);
  if (!shows_elements(old) || !shows_elements(now)) {
    // Only commits tell of a change then, and a copy has the generation of its tag.
    const IndexRead read(old.reader.store(), old.reader.generation());
    const auto last_commit = [&](const Side& side) {
      return find_descriptor(read.transaction, a.id, side.reader.generation())->generation;
    };
    if (last_commit(old) != last_commit(now)) add_box(boxes, a, common);
    return;
  }
  for_each_run(common.shape, compared_run_bytes / static_cast<std::int64_t>(item_size(a.dtype)), [&](const Box& run) {
    if (!has_equal_box(old, now, run)) add_box(boxes, a, run);
  });
}

void add_chunked(std::vector<Box>& boxes, const ChangeSearch& search, const Side& old, const Side& now,
                 const Box& common) {
  if (old.tensor.generation == now.tensor.generation) return;
  std::set<std::string> keys = search.chunks(old.tensor, now.tensor);
  const std::array tails{old.tensor.tail_chunk(), now.tensor.tail_chunk()};
  std::ranges::copy_if(tails, std::inserter(keys, keys.end()), std::not_fn(&std::string::empty));
  const ChunkFormat old_format(old.tensor);
  const ChunkFormat new_format(now.tensor);
  // After a restore, new cells may take the spans that others had.
  const bool can_compare = !old.tensor.is_ragged() || old.tensor.reset == now.tensor.reset;
  for (const std::string& key : keys) {
    const Shape coordinates = old_format.coordinates(key);
    const Box region = overlap_of(old_format.region(coordinates), common);
    if (element_count(region.shape) == 0) continue;
    // An append or a resize rewrites the chunks at the edge, whether or not it changes what was in them.
    const bool is_edge = old_format.region(coordinates).shape != new_format.region(coordinates).shape ||
                         std::ranges::count(tails, key) > 0;
    if (!is_edge || !can_compare || !has_equal_box(old, now, region)) add_box(boxes, old.tensor, region);
  }
}

/// `old` is of the earlier generation.
std::vector<Box> changed_boxes(const ChangeSearch& search, const Side& old, const Side& now) {
  const Descriptor& a = old.tensor;
  const Descriptor& b = now.tensor;
  std::vector<Box> boxes;
  if (a.shape.size() != b.shape.size() || a.is_ragged() != b.is_ragged()) {
    add_box(boxes, b, whole_of(b.shape));
    return boxes;
  }
  const Box common = overlap_of(whole_of(a.shape), whole_of(b.shape));
  if (a.mapped() && b.mapped() && a.dtype == b.dtype) {
    add_mapped(boxes, old, now, common);
  } else if (a.id == b.id) {
    add_chunked(boxes, search, old, now, common);
  } else {
    add_box(boxes, a, common);
  }
  for (const Shape& shape : {a.shape, b.shape}) {
    Box rest = whole_of(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      Box beyond = rest;
      beyond.origin[axis] = rest.shape[axis] = common.shape[axis];
      beyond.shape[axis] -= common.shape[axis];
      add_box(boxes, a, beyond);
    }
  }
  return boxes;
}

std::vector<std::string> changed_keys(const Attributes& old, const Attributes& now) {
  Attributes differing;
  std::ranges::set_symmetric_difference(old, now, std::inserter(differing, differing.end()));
  std::vector<std::string> keys;
  for (const auto& [key, value] : differing) keys.push_back(key);
  return keys;
}

}  // namespace

std::vector<Difference> compare_generations(GenerationReader& before, GenerationReader& after) {
  const auto [earlier, later] = std::minmax({before.generation(), after.generation()});
  const ChangeSearch search(before.connection, earlier, later);
  std::set<Id> ids = search.tensors();
  // The elements of these change with no commit.
  for (const Generation generation : {earlier, later}) {
    for_each_visible(IndexRead(before.store(), generation).transaction, index::Table::copies, {}, generation,
                     [&](const index::Version& version) { ids.insert(index::leading_number(version.key)); });
  }
  std::set<std::string> names;
  for (const Id id : ids) {
    for (GenerationReader* reader : {&before, &after}) {
      if (const DescriptorPointer tensor = reader->descriptor(id)) names.emplace(shown_name(tensor->name));
    }
  }

  const auto find = [](GenerationReader& reader, const std::string& name) {
    DescriptorPointer tensor = reader.find(name);
    return tensor && tensor->persistent ? tensor : nullptr;
  };
  std::vector<Difference> differences;
  for (const std::string& name : names) {
    before.connection.check_interrupt();
    const DescriptorPointer old = find(before, name);
    const DescriptorPointer now = find(after, name);
    if (!old && !now) continue;
    Difference difference{name, !old   ? Difference::Kind::added
                                : !now ? Difference::Kind::removed
                                       : Difference::Kind::changed};
    if (old && now) {
      const std::array<Side, 2> sides{{{before, *old}, {after, *now}}};
      const bool is_reversed = before.generation() > after.generation();
      difference.boxes = changed_boxes(search, sides[is_reversed ? 1 : 0], sides[is_reversed ? 0 : 1]);
      difference.attrs = changed_keys(before.attrs(old->id), after.attrs(now->id));
      if (difference.boxes.empty() && difference.attrs.empty() && is_described_alike(*old, *now)) continue;
    } else {
      add_box(difference.boxes, old ? *old : *now, whole_of((old ? old : now)->shape));
    }
    differences.push_back(std::move(difference));
  }
  return differences;
}

}  // namespace tstore
