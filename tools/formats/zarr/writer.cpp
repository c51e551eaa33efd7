#include "tools/formats/zarr/writer.hpp"

#include <deque>
#include <mutex>
#include <numeric>

#include "buffers/view/copy.hpp"
#include "mmap/base/parallel.hpp"
#include "tools/formats/zarr/data_type.hpp"
#include "tools/formats/zarr/fill_value.hpp"
#include "tools/formats/zarr/hierarchy.hpp"
#include "tools/formats/zarr/keys.hpp"
#include "tools/formats/zarr/metadata.hpp"

namespace tstore::formats::zarr {
namespace {

constexpr std::int64_t chunk_bytes = 4 << 20;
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

/// The tensor's own chunks, doubled along their shortest axes or halved along their longest until the size is right.
Shape choose_chunks(const Member& member) {
  const Shape& shape = member.shape;
  Shape chunks = member.chunks.size() == shape.size() ? member.chunks : Shape::filled(shape.size(), 1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    chunks[axis] = std::max<std::int64_t>(std::min(chunks[axis], shape[axis]), 1);
  }
  const auto bytes = [&] { return byte_count(chunks, member.element_bytes()); };
  while (bytes() > 2 * chunk_bytes && element_count(chunks) > 1) {
    std::int64_t& longest = *std::ranges::max_element(chunks);
    longest = (longest + 1) / 2;
  }
  while (2 * bytes() <= chunk_bytes) {
    if (!grow(chunks, shape)) break;
  }
  return chunks;
}

std::string list_json(std::size_t count, FunctionRef<std::string(std::size_t)> item) {
  std::string text = "[";
  for (std::size_t i = 0; i < count; ++i) text.append(i == 0 ? "" : ", ").append(item(i));
  return text + ']';
}

std::string shape_json(const Shape& shape) {
  return list_json(shape.size(), [&](std::size_t axis) { return std::to_string(shape[axis]); });
}

std::string document(std::string_view type, std::string_view fields, const Attributes& attrs) {
  std::string text =
      fmt::format("{{\n  \"zarr_format\": 3,\n  \"node_type\": \"{}\",{}\n  \"attributes\": {{", type, fields);
  for (const char* comma = ""; const auto& [key, value] : attrs) {
    text += fmt::format("{}\n    {}: {}", std::exchange(comma, ","), json_string(key), value);
  }
  return text + (attrs.empty() ? "}\n}\n" : "\n  }\n}\n");
}

std::string array_document(const Member& member, const Attributes& attrs) {
  constexpr std::string_view form = R"(
  "shape": {},
  "data_type": {},
  "fill_value": {},
  "dimension_names": {},
  "chunk_grid": {{"name": "regular", "configuration": {{"chunk_shape": {}}}}},
  "chunk_key_encoding": {{"name": "default", "configuration": {{"separator": "."}}}},
  "codecs": [
    {},
    {{"name": "zstd", "configuration": {{"level": {}, "checksum": true}}}}
  ],)";
  const std::string dims = list_json(member.shape.size(), [&](std::size_t axis) {
    const bool is_named = axis < member.dims.size() && !member.dims[axis].empty();
    return json_string(is_named ? member.dims[axis] : stand_in_name(axis, member.shape[axis]));
  });
  const std::string_view serializer = member.dtype == DType::text ? R"({"name": "vlen-utf8", "configuration": {}})"
                                      : member.dtype == DType::bytes
                                          ? R"({"name": "vlen-bytes", "configuration": {}})"
                                          : R"({"name": "bytes", "configuration": {"endian": "little"}})";
  return document("array",
                  fmt::format(form, shape_json(member.shape), type_json(member.dtype),
                              is_string(member.dtype) ? R"("")" : fill_value_json(fill_value_of(member)), dims,
                              shape_json(choose_chunks(member)), serializer, zstd_level),
                  attrs);
}

/// Keys without slashes need no folder for each row of chunks.
Layout layout_of(const Member& member) {
  return {.chunk_shape = choose_chunks(member), .has_key_prefix = true, .separator = '.'};
}

class GroupWriter final : public Writer {
 public:
  GroupWriter(Path root, const Contents& contents) : root_(std::move(root)), members_(contents.members) {
    for (const auto& [path, attrs] : plan_groups(contents)) add_node(path, document("group", "", attrs));
    for (const Member& member : members_) add_array(member);
  }

  [[nodiscard]] Sweep sweep(std::size_t member) const override { return {.block = choose_chunks(members_[member])}; }
  [[nodiscard]] bool implies_fill(std::size_t /*member*/) const override { return true; }
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> left_out() const override { return left_out_; }

  void write(std::size_t index, const Box& box, const View& elements) override {
    const Member& member = members_[index];
    const Layout layout = layout_of(member);
    const View fill = fill_value_of(member);
    const Cells places(box, layout.chunk_shape);
    parallel_for(places.size(), max_threads, [&](std::size_t i) {
      const Box place = places[i];
      const Box part = overlap(place, box);
      View chunk = part_of(elements, box.origin, part);
      if (part.shape != place.shape || !chunk.contiguous()) {
        const View packed = View::allocate(member.dtype, place.shape);
        if (part.shape != place.shape) packed.assign(fill);
        part_of(packed, place.origin, part).assign(chunk);
        chunk = packed;
      }
      if (is_filled_with(extent_of(chunk), extent_of(fill))) return;
      add_file(root_ / member.name / key_of(layout, place.origin), encode_zstd(extent_of(chunk)).bytes);
    });
  }

  void write_cells(std::size_t index, const Box& box, const RaggedArray& cells) override {
    const Layout layout = layout_of(members_[index]);
    std::vector<std::int64_t> numbers(cells.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    const Cells places(box, layout.chunk_shape);
    parallel_for(places.size(), max_threads, [&](std::size_t i) {
      const Box place = places[i];
      const Box part = overlap(place, box);
      const View in_chunk = View(std::int64_t{-1}).broadcast_to(place.shape).copy();
      part_of(in_chunk, place.origin, part).assign(part_of(View(numbers).reshape(box.shape), box.origin, part));
      WireWriter chunk;
      chunk.field(static_cast<std::uint32_t>(in_chunk.size()));
      for (const std::int64_t cell : in_chunk.span<const std::int64_t>()) {
        const std::string_view text = cell < 0 ? "" : cells.text(cell).value_or("");
        if (chunk.bytes().size() + text.size() > max_chunk_bytes)
          fail<Unsupported>("a chunk of it would pass the limit of 2 GiB");
        chunk.field(static_cast<std::uint32_t>(text.size())).raw(bytes_of(text));
      }
      add_file(root_ / members_[index].name / key_of(layout, place.origin), encode_zstd(chunk.bytes()).bytes);
    });
  }

  void finish() override {
    for (const File& file : std::exchange(unsynced_, {})) file.sync();
    for (const Path& folder : folders_) sync_folder(folder);
  }

 private:
  void add_array(const Member& member) {
    Attributes attrs = member.attrs;
    encode_xarray_mask(attrs, member.dtype);
    for (const std::string& key : drop_unreadable_masks(attrs)) {
      left_out_.emplace_back(member.name + '/' + key, "this attribute is NaN or infinite, which xarray could not read");
    }
    add_node(member.name, array_document(member, attrs));
  }

  void add_node(const std::string& path, const std::string& text) {
    const Path& folder = folders_.emplace_back(path.empty() ? root_ : root_ / path);
    if (!make_folder(folder)) fail<Exists>("this filesystem takes '{}' for another of the names; rename it", path);
    add_file(folder / "zarr.json", bytes_of(text));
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
  std::vector<Path> folders_;
  std::vector<std::pair<std::string, std::string>> left_out_;
  std::mutex mutex_;
  std::deque<File> unsynced_;
};

}  // namespace

std::unique_ptr<Writer> create_group(const Path& path, const Contents& contents) {
  return std::make_unique<GroupWriter>(path, contents);
}

}  // namespace tstore::formats::zarr
