#include "tools/formats/hdf5/writer.hpp"

#include <set>

#include "buffers/view/copy.hpp"
#include "mmap/base/text.hpp"
#include "tools/formats/base/fields.hpp"
#include "tools/formats/hdf5/attributes.hpp"
#include "tools/formats/hdf5/catalog.hpp"
#include "tools/formats/hdf5/dataset.hpp"
#include "tools/formats/hdf5/output.hpp"
#include "tools/formats/hdf5/scales.hpp"

namespace tstore::formats::hdf5 {
namespace {

/// The file has 16 bits for the length of an attribute's name, which ends with a zero.
constexpr std::size_t max_key_bytes = 65534;

/// The groups that the members' names imply. Each sorts after its parent.
std::set<std::string> groups_of(const std::vector<Member>& members) {
  std::set<std::string> groups;
  for (const Member& member : members) {
    const std::string& name = member.name;
    const std::string enclosed = '/' + name + '/';
    if (enclosed.find("//") != std::string::npos || enclosed.find("/./") != std::string::npos) {
      fail<Unsupported>("HDF5 would change the name {}, as a part of it is empty or '.'; rename it", quote(name));
    }
    for (auto slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
      groups.insert(name.substr(0, slash));
    }
  }
  for (const Member& member : members) {
    if (groups.contains(member.name)) {
      fail<Unsupported>("in HDF5, {} cannot be both a dataset and the group of {}; rename it, or export it separately",
                        quote(member.name), quote(member.name + "/..."));
    }
  }
  return groups;
}

/// The tensor's own, or none for a member of one chunk or less, which is stored contiguously.
Shape chunks_of(const Member& member) {
  if (member.is_ragged() || member.chunks.empty() || element_count(member.shape) == 0) return {};
  Shape chunks = member.chunks;
  for (std::size_t axis = 0; axis < chunks.size(); ++axis) {
    // A chunk at the edge takes its whole size in the file, so on an axis of few chunks they are made equal.
    const std::int64_t last = member.shape[axis] - 1;
    if (const std::int64_t count = last / chunks[axis] + 1; count < 16) chunks[axis] = last / count + 1;
  }
  return chunks == member.shape ? Shape() : chunks;
}

Bytes bytes_in(const View& packed) { return {packed.data(), static_cast<std::size_t>(packed.nbytes())}; }

Handle type_of(const Member& member) {
  if (!inner_shape(member.shape).empty())
    fail<InvalidType>("HDF5 has lists of single values, and '{}' has shape {}; use Parquet or Arrow", member.name,
                      to_string(member.shape));
  return member.is_ragged() && !is_string(member.dtype) ? Handle(H5Tvlen_create(file_type(member.dtype)))
                                                        : file_type(member.dtype);
}

class FileWriter final : public Writer {
 public:
  FileWriter(const Path& path, const Contents& contents) : contents_(contents) {
    const std::set<std::string> groups = groups_of(contents.members);
    with_library([&] {
      output_.emplace(path);
      link_properties_ = Handle(H5Pcreate(H5P_LINK_CREATE));
      check(H5Pset_char_encoding(link_properties_, H5T_CSET_UTF8));
      for (const std::string& group : groups) create_group(group);
      for (const auto& [key, json] : contents.attrs) write_file_attribute(groups, key, json);
      for (const Member& member : contents.members) create_dataset(member);
      attach_scales(output_->id(), contents.members);
    });
  }

  [[nodiscard]] Sweep sweep(std::size_t member) const override {
    return {.block = chunks_of(contents_.members[member])};
  }
  [[nodiscard]] bool implies_fill(std::size_t /*member*/) const override { return true; }
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> left_out() const override { return left_out_; }

  void write(std::size_t index, const Box& box, const View& elements) override {
    const Member& member = contents_.members[index];
    with_library([&] {
      const Handle dataset(H5Dopen2(output_->id(), member.name.c_str(), H5P_DEFAULT));
      if (const Shape chunk = chunks_of(member); !chunk.empty()) {
        write_chunks(dataset, chunk, fill_value_of(member), box, elements);
      } else {
        check(H5Dwrite(dataset, file_type(member.dtype), make_space(box.shape), select_box(dataset, box), H5P_DEFAULT,
                       elements.data()));
      }
    });
  }

  void write_cells(std::size_t index, const Box& box, const RaggedArray& cells) override {
    const Member& member = contents_.members[index];
    const auto put = [&](const void* items) {
      with_library([&] {
        const Handle dataset(H5Dopen2(output_->id(), member.name.c_str(), H5P_DEFAULT));
        check(H5Dwrite(dataset, type_of(member), make_space(box.shape), select_box(dataset, box), H5P_DEFAULT, items));
      });
    };
    if (member.dtype == DType::text) return put(CStrings(cells, box, "HDF5", "use --dtype bytes").data());
    std::vector<hvl_t> lists(cells.size());
    for (std::int64_t i = 0; i < cells.size(); ++i) {
      const View row = cells.row(i);
      lists[i] = {static_cast<std::size_t>(row.size()), const_cast<std::byte*>(row.data())};
    }
    put(lists.data());
  }

  void finish() override {
    with_library([&] { output_->finish(); });
  }

 private:
  void with_library(FunctionRef<void()> step) {
    const LibraryScope scope;
    try {
      step();
    } catch (const DamagedFile& error) {
      if (output_) output_->check_writes();
      throw IoError(error.what());
    }
    output_->check_writes();
  }

  /// Without times, the same tensors give the same bytes.
  static Handle creation_properties(hid_t kind) {
    Handle properties(H5Pcreate(kind));
    check(H5Pset_obj_track_times(properties, false));
    return properties;
  }

  void create_group(const std::string& name) const {
    const Handle group(
        H5Gcreate2(output_->id(), name.c_str(), link_properties_, creation_properties(H5P_GROUP_CREATE), H5P_DEFAULT));
    output_->check_writes();
  }

  /// The key "group/name" goes on that group if there is one, which undoes what an import does.
  void write_file_attribute(const std::set<std::string>& groups, const std::string& key, const std::string& json) {
    const std::size_t slash = key.rfind('/');
    const bool has_group =
        slash != std::string::npos && slash + 1 < key.size() && groups.contains(key.substr(0, slash));
    const std::string owner = has_group ? key.substr(0, slash) : "";
    const Handle group(H5Gopen2(output_->id(), ('/' + owner).c_str(), H5P_DEFAULT));
    write_attribute(group, owner, has_group ? key.substr(slash + 1) : key, json);
  }

  void write_attribute(hid_t object, const std::string& owner, const std::string& key, const std::string& json) {
    const auto leave_out = [&](const char* reason) { left_out_.emplace_back(printable(owner + '@' + key), reason); };
    if (key.empty() || key.size() > max_key_bytes || key.find('\0') != std::string::npos) {
      leave_out("the name of an HDF5 attribute has 1 to 65534 bytes, none of them zero");
    } else if (is_bookkeeping(key) || (key == "CLASS" && json == R"("DIMENSION_SCALE")")) {
      leave_out("readers of HDF5 give that attribute a meaning of their own");
    } else {
      write_json(object, key, json);
    }
    output_->check_writes();
  }

  void create_dataset(const Member& member) {
    const Handle type = type_of(member);
    const Shape shape = outer_shape(member.shape);
    const Handle properties = creation_properties(H5P_DATASET_CREATE);
    if (const Shape chunk = chunks_of(member); !chunk.empty()) {
      check(H5Pset_chunk(properties, static_cast<int>(chunk.size()), sizes_of(chunk).data()));
    }
    // Any fill value that is set makes the library write a contiguous dataset twice.
    if (const View fill = member.is_ragged() ? View(0) : fill_value_of(member);
        !is_filled_with(bytes_in(fill), std::array<std::byte, 1>{})) {
      check(H5Pset_fill_value(properties, type, fill.data()));
    }
    const Handle dataset(H5Dcreate2(output_->id(), member.name.c_str(), type, make_space(shape), link_properties_,
                                    properties, H5P_DEFAULT));
    if (!member.dims.empty() && !shape.empty()) {
      write_texts(dataset, labels_attribute, {member.dims.begin(), member.dims.begin() + std::ssize(shape)},
                  {std::ssize(shape)});
    }
    if (member.dtype == DType::bytes) write_json(dataset, bytes_mark, "true");
    for (const auto& [key, json] : member.attrs) write_attribute(dataset, member.name, key, json);
    output_->check_writes();
  }

  /// A chunk that holds only the fill value is not stored.
  void write_chunks(hid_t dataset, const Shape& shape, const View& fill, const Box& box, const View& elements) {
    const View chunk = buffer_.take(elements.dtype(), shape);
    for_each_chunk(box, shape, [&](const Shape& origin, const Box& part) {
      if (part.shape != shape) chunk.assign(fill);
      chunk.crop(relative_to(origin, part)).assign(elements.crop(relative_to(box.origin, part)));
      if (is_filled_with(bytes_in(chunk), bytes_in(fill))) return;
      check(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, sizes_of(origin).data(), chunk.nbytes(), chunk.data()));
      output_->check_writes();
    });
  }

  const Contents& contents_;
  std::optional<Output> output_;
  Handle link_properties_;
  WindowBuffer buffer_;
  std::vector<std::pair<std::string, std::string>> left_out_;
};

}  // namespace

std::unique_ptr<Writer> create_writer(const Path& path, const Contents& contents) {
  return std::make_unique<FileWriter>(path, contents);
}

}  // namespace tstore::formats::hdf5
