// Another tstore store, as of one generation.
#include "tools/formats/base/cell_windows.hpp"
#include "tools/formats/base/stored.hpp"

namespace tstore::formats {
namespace {

class StoreReader final : public Reader {
 public:
  StoreReader(const Path& path, const ImportOptions& options)
      : store_(Store::open(path)), snapshot_(store_.snapshot()) {
    std::vector<std::string> names = snapshot_.keys();
    std::erase_if(names, [&](const std::string& name) { return !is_chosen(name, options.only); });
    for (const std::string& name : snapshot_.keys()) {
      if (!std::ranges::binary_search(names, name)) {
        contents_.members.push_back({.name = name});
        continue;
      }
      const Tensor& tensor = open(name);
      const TensorInfo info = tensor.info();
      Member& member = contents_.members.emplace_back(Member{.name = name,
                                                             .dtype = info.dtype,
                                                             .shape = info.shape,
                                                             .dims = info.dims,
                                                             .attrs = tensor.attrs(),
                                                             .chunks = info.chunks});
      if (!member.is_ragged()) member.fill_value = info.fill_value;
      if (member.is_ragged()) member.cell_bytes = usual_cell_bytes;
    }
    contents_.attrs = options.only.empty() ? snapshot_.attrs() : attrs_belonging_to(snapshot_, names);
  }

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  View read(std::size_t member, const Box& box) override {
    const Tensor& tensor = open(contents_.members[member].name);
    if (!std::exchange(is_verified_, true)) tensor.verify_checksum();
    View window = buffer_.take(tensor.dtype(), box.shape);
    tensor.read_into(Selection(box), window);
    return window;
  }

  RaggedArray read_cells(std::size_t member, const Box& box) override {
    const Ragged tensor(open(contents_.members[member].name));
    Box first = box;
    if (!box.shape.empty())
      first.shape[0] = rows_that_fit(row_sizes(tensor, Region(outer_shape(contents_.members[member].shape)), box));
    return tensor.read(Selection(first));
  }

  std::optional<CellSet> written_cells(std::size_t member) override {
    const Tensor& tensor = open(contents_.members[member].name);
    const TensorInfo info = tensor.info();
    return written_cells_of(tensor, info, Region(info, {}));
  }

 private:
  static constexpr std::int64_t usual_cell_bytes = 1024;

  const Tensor& open(const std::string& name) {
    if (tensor_ && name == name_) return *tensor_;
    name_ = name;
    is_verified_ = false;
    return tensor_.emplace(tensor_to_read(store_, snapshot_, name));
  }

  Store store_;
  Snapshot snapshot_;
  Contents contents_;
  std::string name_;
  std::optional<Tensor> tensor_;
  bool is_verified_ = false;
  WindowBuffer buffer_;
};

}  // namespace

const Format& store_format() {
  static const Format format{
      .name = "tstore",
      .extensions = {".tstore"},
      .has_files = [](const Path& folder) { return status_of(folder / "FORMAT") && status_of(folder / "index.mdb"); },
      .open = [](const Path& path, const ImportOptions& options) -> std::unique_ptr<Reader> {
        return std::make_unique<StoreReader>(path, options);
      }};
  return format;
}

}  // namespace tstore::formats
