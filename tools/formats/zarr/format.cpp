// Zarr: a folder of JSON documents and of chunks, each in a file of its own or gathered in shards.
#include <set>

#include "tools/formats/zarr/array_reader.hpp"
#include "tools/formats/zarr/hierarchy.hpp"
#include "tools/formats/zarr/keys.hpp"
#include "tools/formats/zarr/writer.hpp"

namespace tstore::formats {
namespace zarr {
namespace {

/// A box takes half a KiB.
constexpr std::size_t max_written_boxes = 1 << 17;
/// An array of which more than one part in this many is written is read whole.
constexpr std::size_t sparse_ratio = 4;

/// The cells of a grid that hold some points. The cells grow as needed to keep their number bounded.
class Cover {
 public:
  Cover(const Shape& cell, const Shape& shape) : cell_(cell), shape_(shape) {}

  void add(const Shape& point) {
    origins_.insert(origin_of(point));
    while (origins_.size() > max_written_boxes) coarsen();
  }

  /// Those in one file come together, so that a shard's index is read once.
  [[nodiscard]] std::vector<Box> boxes(const Shape& file) const {
    std::vector<Box> boxes;
    boxes.reserve(origins_.size());
    for (const auto& origin : origins_) boxes.push_back(overlap({Shape(origin), cell_}, whole(shape_)));
    std::ranges::sort(boxes, [&](const Box& a, const Box& b) {
      for (std::size_t axis = 0; axis < file.size(); ++axis) {
        if (a.origin[axis] / file[axis] != b.origin[axis] / file[axis]) return a.origin[axis] < b.origin[axis];
      }
      return std::ranges::lexicographical_compare(a.origin, b.origin);
    });
    return boxes;
  }

 private:
  using Origin = std::vector<std::int64_t>;

  [[nodiscard]] Origin origin_of(std::span<const std::int64_t> point) const {
    Origin origin(point.begin(), point.end());
    for (std::size_t axis = 0; axis < origin.size(); ++axis) origin[axis] -= origin[axis] % cell_[axis];
    return origin;
  }

  void coarsen() {
    grow(cell_, shape_);
    for (const Origin& origin : std::exchange(origins_, {})) origins_.insert(origin_of(origin));
  }

  Shape cell_;
  Shape shape_;
  std::set<Origin> origins_;
};

class FolderReader final : public Reader {
 public:
  explicit FolderReader(const Path& root) : root_(root), hierarchy_(read_hierarchy(root)) {}

  [[nodiscard]] const Contents& contents() const override { return hierarchy_.contents; }

  [[nodiscard]] View read(std::size_t member, const Box& box) override {
    const View window = buffer_.take(contents().members[member].dtype, box.shape);
    array(member).read(box, window);
    return window;
  }

  [[nodiscard]] std::optional<std::vector<Box>> written_boxes(std::size_t member) override {
    const Shape& shape = contents().members[member].shape;
    const auto& [path, layout] = hierarchy_.arrays[member];
    if (element_count(shape) == 0 || shape.empty()) return std::nullopt;
    const std::size_t most_blocks = Cells(whole(shape), layout.block()).size() / sparse_ratio;
    std::size_t blocks = 0;
    Cover cover(layout.block(), shape);
    for_each_file(root_ / path, layout, shape, [&](const Shape& origin) {
      return array(member).for_each_block(origin, [&](const Box& block) {
        cover.add(block.origin);
        return ++blocks <= most_blocks;
      });
    });
    if (blocks > most_blocks) return std::nullopt;
    return cover.boxes(layout.piece_shape(0));
  }

 private:
  ArrayReader& array(std::size_t member) {
    if (array_ && member == member_) return *array_;
    member_ = member;
    const auto fetch = [folder = root_ / hierarchy_.arrays[member].path](const std::string& key) {
      auto file = open_key(folder, key);
      if (!file) return std::optional<Stored>();
      const std::uint64_t size = file->status().size;
      return std::optional(Stored{.file = std::make_shared<File>(std::move(*file)), .range = {0, size}});
    };
    const auto& [path, layout] = hierarchy_.arrays[member];
    return array_.emplace(contents().members[member], layout, path, fetch);
  }

  Path root_;
  Hierarchy hierarchy_;
  /// The member last read.
  std::size_t member_ = 0;
  std::optional<ArrayReader> array_;
  WindowBuffer buffer_;
};

std::unique_ptr<Reader> open(const Path& path, const ImportOptions& /*options*/) {
  return std::make_unique<FolderReader>(path);
}

}  // namespace
}  // namespace zarr

const Format& zarr_format() {
  static const Format format{.name = "zarr",
                             .extensions = {".zarr"},
                             .single_array = false,
                             .has_files = zarr::has_metadata,
                             .holds = [](DType /*dtype*/) { return true; },
                             .open = zarr::open,
                             .create = zarr::create_group};
  return format;
}

}  // namespace tstore::formats
