// Zarr: a folder of JSON documents and of chunks, each in a file of its own or gathered in shards.
#include "tools/formats/archive/zip.hpp"
#include "tools/formats/base/conventions.hpp"
#include "tools/formats/base/fields.hpp"
#include "tools/formats/base/packed.hpp"
#include "tools/formats/zarr/array_reader.hpp"
#include "tools/formats/zarr/hierarchy.hpp"
#include "tools/formats/zarr/keys.hpp"
#include "tools/formats/zarr/writer.hpp"

namespace tstore::formats {
namespace zarr {
namespace {

/// An array of which more than one part in this many is written is read whole.
constexpr std::size_t sparse_ratio = 4;
constexpr std::int64_t max_kept_tile_bytes = 64 << 20;

class FolderReader final : public Reader {
 public:
  explicit FolderReader(const Path& root) : root_(root), hierarchy_(read_hierarchy(root)), bounds_(root) {
    Contents& contents = hierarchy_.contents;
    for (std::size_t i = 0; i < contents.members.size(); ++i) {
      Member& member = contents.members[i];
      if (member.skip_reason || !member.fields.empty() || !is_in_ome_image(contents.attrs, member.name)) continue;
      const Shape& tile = hierarchy_.arrays[i].layout.chunk_shape;
      if (byte_count(tile, member.element_bytes()) <= max_kept_tile_bytes) member.chunks = tile;
    }
  }

  [[nodiscard]] const Contents& contents() const override { return hierarchy_.contents; }

  [[nodiscard]] View read(std::size_t member, const Box& box) override {
    const View window = packed_window(buffer_, contents().members[member], box.shape, std::endian::native);
    array(member).read(box, window);
    return window;
  }

  [[nodiscard]] std::optional<CellSet> written_cells(std::size_t member) override {
    const Shape& shape = contents().members[member].shape;
    const auto& [path, layout] = hierarchy_.arrays[member];
    if (shape.empty()) return std::nullopt;
    const std::size_t most_blocks = Cells(whole(shape), layout.block()).size() / sparse_ratio;
    std::size_t blocks = 0;
    // Those in one file come together, so that a shard's index is read once.
    CellSet cells(shape, layout.block(), layout.piece_shape(0));
    for_each_file(root_ / path, layout, shape, [&](const Shape& origin) {
      return array(member).for_each_block(origin, [&](const Box& block) {
        cells.add(block);
        return ++blocks <= most_blocks;
      });
    });
    if (blocks > most_blocks) return std::nullopt;
    return cells;
  }

 private:
  ArrayReader& array(std::size_t member) {
    if (array_ && member == member_) return *array_;
    member_ = member;
    const auto fetch = [this, folder = root_ / hierarchy_.arrays[member].path](const std::string& key) {
      auto file = open_key(folder, key, bounds_);
      if (!file) return std::optional<Stored>();
      const std::uint64_t size = file->status().size;
      return std::optional(Stored{.file = std::make_shared<File>(std::move(*file)), .range = {0, size}});
    };
    const auto& [path, layout] = hierarchy_.arrays[member];
    return array_.emplace(contents().members[member], layout, path, fetch);
  }

  Path root_;
  Hierarchy hierarchy_;
  LinkBounds bounds_;
  /// The member last read.
  std::size_t member_ = 0;
  std::optional<ArrayReader> array_;
  WindowBuffer buffer_;
};

std::unique_ptr<Reader> open(const Path& path, const ImportOptions& /*options*/) {
  return with_fields(std::make_unique<FolderReader>(path));
}

/// Its root may be in a folder.
bool has_entries(const ZipArchive& archive) {
  return std::ranges::any_of(archive.entries(), [](const ZipArchive::Entry& entry) {
    const Path name = Path(entry.name).filename();
    return std::ranges::count(entry.name, '/') <= 1 && (name == "zarr.json" || name == ".zarray" || name == ".zgroup");
  });
}

}  // namespace
}  // namespace zarr

const Format& zarr_format() {
  static const Format format{.name = "zarr",
                             .extensions = {".zarr"},
                             .single_array = false,
                             .has_entries = zarr::has_entries,
                             .has_files = zarr::has_metadata,
                             .holds = [](DType /*dtype*/) { return true; },
                             .open = zarr::open,
                             .create = zarr::create_group,
                             .takes_chunks = true,
                             .takes_shards = true};
  return format;
}

}  // namespace tstore::formats
