// HDF5, and so MAT 7.3: recognizing a file, and reading it.
#include <sys/file.h>

#include <cerrno>
#include <numeric>

#include "mmap/base/text.hpp"
#include "tools/formats/base/fields.hpp"
#include "tools/formats/base/packed.hpp"
#include "tools/formats/hdf5/catalog.hpp"
#include "tools/formats/hdf5/dataset.hpp"
#include "tools/formats/hdf5/writer.hpp"

namespace tstore::formats {
namespace hdf5 {
namespace {

constexpr std::string_view signature = "\x89HDF\r\n\x1A\n";
constexpr std::size_t smallest_user_block = 512;
/// In the file's bytes. Nodes of an index take several times as much in memory.
constexpr std::size_t max_metadata_cache_bytes = 8 << 20;

/// What to say of an older format that goes by the same extensions.
std::optional<std::string_view> older_format(std::string_view start) {
  if (start.starts_with("\x0E\x03\x13\x01")) return "it is HDF4, and tstore reads only HDF5; convert it with h4toh5";
  return std::nullopt;
}

bool has_magic(std::string_view start) {
  if (start.starts_with(signature) || start.starts_with("MATLAB 7.3 MAT-file") || older_format(start)) return true;
  // The header of a tar archive would pass for a user block, and all but its first file be lost.
  constexpr std::size_t tar_magic_offset = 257;
  if (start.size() < smallest_user_block || start.substr(tar_magic_offset).starts_with("ustar")) return false;
  for (std::size_t offset = smallest_user_block; offset < start.size(); offset *= 2) {
    if (start.substr(offset).starts_with(signature)) return true;
  }
  return false;
}

/// The library goes ahead without a lock only after ENOSYS, but NFS and others have their own ways to say so.
bool has_locks(const File& file) {
  if (flock(file.descriptor(), LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(file.descriptor(), LOCK_UN);
  return true;
}

Handle open_file(const File& file) {
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_fapl_sec2(access));
  check(H5Pset_file_locking(access, has_locks(file), true));
  // Dataset keeps the one chunk that is worth keeping.
  check(H5Pset_cache(access, 0, 0, 0, 0));
  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  check(H5Pget_mdc_config(access, &cache));
  cache.max_size = max_metadata_cache_bytes;
  check(H5Pset_mdc_config(access, &cache));
  return Handle(H5Fopen(file.path().c_str(), H5F_ACC_RDONLY, access));
}

class FileReader final : public Reader {
 public:
  explicit FileReader(File input) : input_(std::move(input)), size_(input_.status().size) {
    const LibraryScope scope;
    file_ = open_file(input_);
    catalog_ = read_catalog(file_);
  }

  [[nodiscard]] const Contents& contents() const override { return catalog_.contents; }

  View read(std::size_t member, const Box& box) override {
    std::optional<View> elements;
    with_dataset(member, [&](Dataset& dataset) {
      const bool is_transposed = catalog_.places[member].is_transposed;
      elements = dataset.read(is_transposed ? Box{reversed(box.origin), reversed(box.shape)} : box, buffer_);
      if (dataset.holds_references()) elements = as_names(*elements);
      Shape axes = Shape::filled(elements->ndim(), std::ssize(box.shape));
      std::iota(axes.begin(), axes.begin() + box.shape.size(), 0);
      if (is_transposed) std::reverse(axes.begin(), axes.begin() + box.shape.size());
      elements = elements->transpose(axes);
    });
    return *elements;
  }

  std::optional<CellSet> written_cells(std::size_t member) override {
    std::optional<CellSet> cells;
    with_dataset(member, [&](const Dataset& dataset) { cells = dataset.written_cells(); });
    if (cells && catalog_.places[member].is_transposed) return cells->transposed();
    return cells;
  }

 private:
  /// Puts a pointer to its object's name in the place of each address, or null.
  [[nodiscard]] View as_names(const View& references) const {
    static_assert(sizeof(hobj_ref_t) == sizeof(std::uintptr_t));
    View names = references.copy();
    for (std::int64_t at = 0; at < names.size(); at += sizeof(hobj_ref_t)) {
      const auto found = catalog_.names.find(load<hobj_ref_t>(names.data() + at));
      store_at(names.mutable_data() + at,
               reinterpret_cast<std::uintptr_t>(found == catalog_.names.end() ? nullptr : found->second.c_str()));
    }
    return names;
  }

  void with_dataset(std::size_t member, FunctionRef<void(Dataset&)> use) {
    const LibraryScope scope;
    with_context(quote(catalog_.contents.members[member].name), [&] {
      if (!dataset_ || member != member_)
        dataset_.emplace(Handle(H5Oopen_by_addr(file_, catalog_.places[member].address)));
      member_ = member;
      use(*dataset_);
    });
    // The library reads zeros past the end of a file.
    if (input_.status().size < size_) throw DamagedFile("the file was cut short while it was being read");
  }

  File input_;
  std::uint64_t size_;
  Handle file_;
  Catalog catalog_;
  std::size_t member_ = 0;
  std::optional<Dataset> dataset_;
  WindowBuffer buffer_;
};

std::unique_ptr<Reader> open(const Path& path, const ImportOptions& /*options*/) {
  File input = open_input(path);
  if (const auto advice = older_format(read_text(input, 0, std::min(input.status().size, magic_bytes)))) {
    throw Unsupported(std::string(*advice));
  }
  return with_fields(std::make_unique<FileReader>(std::move(input)));
}

}  // namespace
}  // namespace hdf5

bool is_marked_as_netcdf(const Path& hdf5_file) try {
  const hdf5::LibraryScope scope;
  const hdf5::Handle file = hdf5::open_file(open_input(hdf5_file));
  return H5Aexists(file, "_NCProperties") > 0 || H5Aexists(file, "_nc3_strict") > 0;
} catch (const Error&) {
  return false;  // Reading it will say what is wrong.
}

const Format& hdf5_format() {
  // Not .mat: its content gives it away, and an export would not be what such a name promises.
  static const Format format{.name = "hdf5",
                             .extensions = {".h5", ".hdf5"},
                             .single_array = false,
                             .has_magic = hdf5::has_magic,
                             .holds = hdf5::has_file_type,
                             .open = hdf5::open,
                             .create = hdf5::create_writer,
                             .holds_ragged = true};
  return format;
}

}  // namespace tstore::formats
