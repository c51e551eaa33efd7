#include "tools/formats/zarr/writer.hpp"

#include <deque>
#include <mutex>
#include <numeric>

#include "buffers/view/copy.hpp"
#include "mmap/base/parallel.hpp"
#include "tools/formats/zarr/export_plan.hpp"
#include "tools/formats/zarr/hierarchy.hpp"
#include "tools/formats/zarr/keys.hpp"
#include "tools/formats/zarr/metadata.hpp"

namespace tstore::formats::zarr {
namespace {

/// Each holds a chunk twice, and a chunk may be twice its aim.
constexpr unsigned max_threads = 8;
constexpr std::size_t max_part_bytes = 255;
/// Each is open, as is one for each thread, and a process may be allowed only 64.
constexpr std::size_t max_unsynced_files = 16;

/// The attributes of each group, by its path. The root's is empty, and a group sorts before those in it.
using Groups = std::map<std::string, Attributes>;

std::optional<std::string_view> objection_to(std::string_view part) {
  constexpr std::array<std::string_view, 5> documents{"zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata"};
  if (part.empty()) return "is empty";
  if (part.find_first_not_of('.') == std::string_view::npos) return "has only dots";
  if (part.starts_with("__")) return "starts with '__', which is reserved";
  if (std::ranges::count(documents, part) != 0) return "is the name of a metadata file";
  if (part.find('\\') != std::string_view::npos) return "has a backslash, which readers take for a slash";
  if (part.size() > max_part_bytes) return "is longer than the 255 bytes of a file name";
  return std::nullopt;
}

/// Checks the parts of a name, and adds the groups that they stand for.
void add_parents(Groups& groups, const std::string& name) {
  for (std::size_t start = 0;;) {
    const std::size_t slash = name.find('/', start);
    if (const auto objection = objection_to(std::string_view(name).substr(start, slash - start))) {
      fail<Unsupported>("Zarr cannot hold the name '{}': a part of that path {}; rename the tensor", name, *objection);
    }
    if (slash == std::string::npos) return;
    groups.try_emplace(name.substr(0, slash));
    start = slash + 1;
  }
}

Groups plan_groups(const Contents& contents) {
  Groups groups{{"", {}}};
  for (const Member& member : contents.members) add_parents(groups, member.name);
  for (const Member& member : contents.members) {
    if (!groups.contains(member.name)) continue;
    const auto is_inside = [&](const Member& other) { return other.name.starts_with(member.name + '/'); };
    fail<Unsupported>("Zarr cannot hold both '{}' and '{}', as an array cannot be a group; rename one of them",
                      member.name, std::ranges::find_if(contents.members, is_inside)->name);
  }
  if (groups.size() - 1 + contents.members.size() > max_nodes) {
    fail<Unsupported>("it would have more than {} arrays and groups; export fewer tensors at a time", max_nodes);
  }
  // An attribute goes to the deepest group that its key names, where an import would have found it.
  for (const auto& [key, value] : contents.attrs) {
    Attributes* attrs = &groups[""];
    std::size_t start = 0;
    for (std::size_t slash = key.find('/'); slash != 0 && slash != std::string::npos; slash = key.find('/', start)) {
      const auto group = groups.find(key.substr(0, slash));
      if (group == groups.end()) break;
      attrs = &group->second;
      start = slash + 1;
    }
    attrs->emplace(key.substr(start), value);
  }
  return groups;
}

class GroupWriter final : public Writer {
 public:
  GroupWriter(Path root, const Contents& contents)
      : root_(std::move(root)), members_(contents.members), compressor_(contents.layout.codec) {
    const int version = version_for(contents);
    for (const auto& [path, attrs] : plan_groups(contents)) add_node(path, group_documents(version, attrs));
    for (const Member& member : members_) {
      ArrayPlan& plan = plans_.emplace_back(member, contents, version);
      add_node(member.name, std::exchange(plan.documents, {}));
      for (const std::string& key : plan.left_out)
        left_out_.emplace_back(member.name + '/' + key,
                               "this attribute is NaN or infinite, which xarray could not read");
    }
  }

  [[nodiscard]] Sweep sweep(std::size_t member) const override { return {.block = plans_[member].files.chunk_shape}; }
  [[nodiscard]] bool implies_fill(std::size_t member) const override {
    const auto& fill = plans_[member].fill;
    return fill && is_filled_with(extent_of(fill_value_of(members_[member])), extent_of(*fill));
  }
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> left_out() const override { return left_out_; }

  void write(std::size_t index, const Box& box, const View& elements) override {
    const Member& member = members_[index];
    const std::optional<View>& fill = plans_[index].fill;
    write_files(index, box, [&](const Box& place, const Box& part) -> std::optional<Blob> {
      View chunk = part_of(elements, box.origin, part);
      if (part.shape != place.shape || !chunk.contiguous()) {
        const View packed = View::allocate(member.dtype, place.shape);
        if (part.shape != place.shape && fill) packed.assign(*fill);
        part_of(packed, place.origin, part).assign(chunk);
        chunk = packed;
      }
      if (fill && is_filled_with(extent_of(chunk), extent_of(*fill))) return std::nullopt;
      return compressed({extent_of(chunk), chunk.owner()}, item_size(member.dtype));
    });
  }

  void write_cells(std::size_t index, const Box& box, const RaggedArray& cells) override {
    std::vector<std::int64_t> numbers(cells.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    write_files(index, box, [&](const Box& place, const Box& part) -> std::optional<Blob> {
      const View in_chunk = View(std::int64_t{-1}).broadcast_to(place.shape).copy();
      part_of(in_chunk, place.origin, part).assign(part_of(View(numbers).reshape(box.shape), box.origin, part));
      const auto chunk = std::make_shared<WireWriter>();
      chunk->field(static_cast<std::uint32_t>(in_chunk.size()));
      for (const std::int64_t cell : in_chunk.span<const std::int64_t>()) {
        const std::string_view text = cell < 0 ? "" : cells.text(cell).value_or("");
        if (chunk->bytes().size() + text.size() > max_chunk_bytes)
          fail<Unsupported>("a chunk of it would pass the limit of 2 GiB");
        chunk->field(static_cast<std::uint32_t>(text.size())).raw(bytes_of(text));
      }
      return compressed({chunk->bytes(), chunk}, 1);
    });
  }

  void finish() override {
    for (const File& file : std::exchange(unsynced_, {})) file.sync();
    for (const Path& folder : folders_) sync_folder(folder);
  }

 private:
  /// Gets a chunk's place and the part of it that the array has. Gives nothing for one that need not be stored.
  using EncodeChunk = FunctionRef<std::optional<Blob>(const Box&, const Box&)>;

  [[nodiscard]] Blob compressed(const Blob& content, std::size_t item_bytes) const {
    const Blob result = compressor_.encode(content.bytes, item_bytes);
    return result.owner ? result : content;
  }

  void write_files(std::size_t index, const Box& box, EncodeChunk encode) {
    const ArrayPlan& plan = plans_[index];
    const Cells places(box, plan.files.chunk_shape);
    parallel_for(places.size(), plan.has_shards ? 1 : max_threads, [&](std::size_t i) {
      const Box place = places[i];
      const auto file =
          plan.has_shards ? encode_shard(place, plan.chunks, box, encode) : encode(place, overlap(place, box));
      if (!file) return;
      const Path path = root_ / members_[index].name / key_of(plan.files, place.origin);
      add_folders(path.parent_path());
      add_file(path, file->bytes);
    });
  }

  static std::optional<Blob> encode_shard(const Box& shard, const Shape& chunk_shape, const Box& box,
                                          EncodeChunk encode) {
    constexpr std::uint64_t absent = ~std::uint64_t{0};
    const Cells places(shard, chunk_shape);
    std::vector<std::optional<Blob>> chunks(places.size());
    parallel_for(places.size(), max_threads, [&](std::size_t i) {
      const Box place = places[i];
      for (std::size_t axis = 0; axis < chunk_shape.size(); ++axis) {
        if (place.origin[axis] >= box.origin[axis] + box.shape[axis]) return;
      }
      chunks[i] = encode(place, overlap(place, box));
    });
    const auto file = std::make_shared<WireWriter>();
    WireWriter index;
    for (auto& chunk : chunks) {
      index.field(chunk ? file->bytes().size() : absent).field(chunk ? chunk->bytes.size() : absent);
      if (chunk) file->raw(chunk->bytes);
      chunk.reset();
    }
    if (file->bytes().empty()) return std::nullopt;
    file->raw(index.bytes()).field(crc32c_of(index.bytes()));
    return Blob{file->bytes(), file};
  }

  void add_node(const std::string& path, const Documents& documents) {
    const Path folder = path.empty() ? root_ : root_ / path;
    if (!make_folder(folder)) fail<Exists>("this filesystem takes '{}' for another of the names; rename it", path);
    folders_.insert(folder);
    for (const auto& [name, text] : documents) add_file(folder / name, bytes_of(text));
  }

  void add_folders(const Path& folder) {
    const std::lock_guard lock(mutex_);
    std::vector<Path> missing;
    for (Path path = folder; folders_.insert(path).second; path = path.parent_path()) missing.push_back(path);
    for (auto path = missing.rbegin(); path != missing.rend(); ++path) make_folder(*path);
  }

  /// A file is synced some files later, by when it has mostly reached the disk, through the descriptor that wrote it.
  void add_file(const Path& path, Bytes bytes) {
    File file(path, File::Access::create_new);
    file.write(0, bytes);
    file.start_sync({0, bytes.size()});
    std::unique_lock lock(mutex_);
    unsynced_.push_back(std::move(file));
    if (unsynced_.size() <= max_unsynced_files) return;
    const File oldest = std::move(unsynced_.front());
    unsynced_.pop_front();
    lock.unlock();
    oldest.sync();
  }

  Path root_;
  const std::vector<Member>& members_;
  Compressor compressor_;
  std::vector<ArrayPlan> plans_;
  std::set<Path> folders_;
  std::vector<std::pair<std::string, std::string>> left_out_;
  std::mutex mutex_;
  std::deque<File> unsynced_;
};

}  // namespace

std::unique_ptr<Writer> create_group(const Path& path, const Contents& contents) {
  return std::make_unique<GroupWriter>(path, contents);
}

}  // namespace tstore::formats::zarr
