// What a file format implements. To add one, define a Format in a file of its own and list it in registry.cpp.
#pragma once

#include <map>
#include <set>

#include <tstore/formats.hpp>

#include "mmap/file.hpp"
#include "tools/formats/base/cell_set.hpp"
#include "tools/formats/base/region.hpp"

namespace tstore::formats {

/// An input file is malformed or cut short, as opposed to a store.
struct DamagedFile : Corrupt {
  using Corrupt::Corrupt;
};

/// For a second look at a file that disagrees with the first.
[[noreturn]] inline void fail_as_changed() { throw DamagedFile("the file changed while it was being read"); }

/// Runs `step`, and puts `context` before the message of any Error that it throws.
inline void with_context(std::string_view context, FunctionRef<void()> step) {
  try {
    step();
  } catch (Error& error) {
    error.add_context(context);
    throw;
  }
}

/// A part of each item of an array: a field of a record, or all of a string.
struct Field {
  enum class Layout {
    element,
    /// Strings that fill `size` bytes, but for what pads them.
    utf32,
    zero_padded,
    zero_ended,
    space_padded,
    unpadded,
    c_string,  ///< A pointer to bytes that end with a zero.
    pointed,   ///< A Pointed.
  };
  struct Pointed {
    std::size_t count;
    const void* values;
  };

  /// With a slash before each level of records.
  std::string name;
  DType dtype = DType::uint8;
  Layout layout = Layout::element;
  std::endian byte_order = std::endian::little;
  std::size_t offset = 0;
  std::size_t size = 0;
  /// For a field that is itself an array.
  Shape shape;
  Shape strides;
  Attributes attrs;
  std::optional<std::string> skip_reason;
};

/// One array in a file.
struct Member {
  /// The size of an element in the file. For cells of varying length, an estimate.
  [[nodiscard]] std::int64_t element_bytes() const {
    return cell_bytes != 0 ? cell_bytes : static_cast<std::int64_t>(item_size(dtype));
  }
  [[nodiscard]] bool is_ragged() const { return tstore::is_ragged(dtype, shape); }

  std::string name;
  DType dtype = DType::uint8;
  Shape shape;
  std::vector<std::string> dims;
  Attributes attrs;
  /// Why it cannot be imported, as in "it holds text". Only the name counts then.
  std::optional<std::string> skip_reason;
  /// How a reader wants to be asked for the elements.
  Sweep sweep;
  /// The tensor's fill value, of rank 0. 0 if absent.
  std::optional<View> fill_value;
  /// In an export, the shape of the pieces in which it is cheapest to read; a writer's blocks should be multiples. In
  /// an import, the tensor's chunks by default.
  Shape chunks;
  /// In an export, whether most of it was never written, and so holds `fill_value`.
  bool is_sparse = false;
  /// Whether the name, which may be empty, goes after the file's stem. In formats of a single array it always does.
  bool follows_stem = false;
  /// False if what is skipped holds no array, so that a warning is enough.
  bool is_data = true;
  /// If there are any, its elements are items of `cell_bytes`, read and written as uint8 with one more axis. An import
  /// sees only the fields: see with_fields().
  std::vector<Field> fields;
  /// Set for fields, and for cells of varying length.
  std::int64_t cell_bytes = 0;
  /// Its place in Contents::groups.
  std::optional<std::size_t> group;
  /// Whether it holds the edges of a coordinate's cells. The transfer finds that out, and not the reader.
  bool is_bounds = false;
};

/// Neighbouring members that lie interleaved in the file, and share their first axes. An import asks for one window of
/// all of them before the next, so that the file is read once.
struct Group {
  Shape shape;
  Sweep sweep;
  /// For one position on those axes.
  std::int64_t bytes = 0;
};

struct Contents {
  std::vector<Member> members;
  Attributes attrs;
  /// Prefixes of names, under each of which the members share their rows.
  std::vector<std::string> tables;
  /// What is left out that is no data, such as a title or an attribute: its name, and why.
  std::vector<std::pair<std::string, std::string>> left_out;
  /// The same for data besides members, such as a group that cannot be read.
  std::vector<std::pair<std::string, std::string>> unstorable;
  /// What the reader has had to assume.
  std::vector<std::string> notes;
  std::vector<Group> groups;
  /// Whether the reader has applied ImportOptions::only itself.
  bool is_chosen = false;
  /// In an export.
  FileLayout layout;
};

/// Whether ImportOptions::only names it, or a group that it is in.
[[nodiscard]] inline bool is_chosen(std::string_view name, std::span<const std::string> only) {
  return only.empty() || std::ranges::any_of(only, [&](std::string_view wanted) {
           return name.starts_with(wanted) &&
                  (name.size() == wanted.size() || wanted.ends_with('/') || name[wanted.size()] == '/');
         });
}

/// Its own, or else what a new tensor of its type has.
[[nodiscard]] inline View fill_value_of(const Member& member) {
  if (member.fill_value) return member.fill_value->copy(member.dtype);
  return is_time(member.dtype) ? View(not_a_time).copy(member.dtype) : View::allocate(member.dtype, {});
}

/// An open file or folder, whose structure has been validated.
class Reader {
 public:
  virtual ~Reader() = default;
  [[nodiscard]] virtual const Contents& contents() const = 0;
  /// A box that is not empty, in any strides and byte order. The view is valid until the next call. A
  /// sequential member gets its boxes in order, but may be asked to start again from its first element.
  [[nodiscard]] virtual View read(std::size_t member, const Box& box) = 0;
  /// The same for text, bytes and ragged rows, with a box of cells. It may give only the first rows, one at least.
  [[nodiscard]] virtual RaggedArray read_cells(std::size_t /*member*/, const Box& /*box*/) { fail_as_changed(); }
  /// For a member that is mostly unwritten, and so not empty: the cells outside which all elements are its fill value.
  [[nodiscard]] virtual std::optional<CellSet> written_cells(std::size_t /*member*/) { return std::nullopt; }
};

/// A file or folder being written. Members come in order, and each element comes at most once.
class Writer {
 public:
  virtual ~Writer() = default;
  /// How it wants to be given a member's elements.
  [[nodiscard]] virtual Sweep sweep(std::size_t /*member*/) const { return {}; }
  /// Whether elements that it is never given read as a sparse member's fill value.
  [[nodiscard]] virtual bool implies_fill(std::size_t /*member*/) const { return false; }
  /// What the format could not hold, such as an attribute: its name, and why. Asked after finish().
  [[nodiscard]] virtual std::vector<std::pair<std::string, std::string>> left_out() const { return {}; }
  /// `elements` has the member's type and the box's shape, and is packed in C order.
  virtual void write(std::size_t member, const Box& box, const View& elements) = 0;
  /// The same for the text, bytes and ragged rows that the format holds.
  virtual void write_cells(std::size_t /*member*/, const Box& /*box*/, const RaggedArray& /*cells*/) {}
  /// Completes and syncs everything.
  virtual void finish() = 0;
};

/// Takes the next bytes of an output that cannot seek.
using StreamSink = std::function<void(Bytes)>;

/// What an append goes on from. One part of a table may not show a column's type, as when all its cells are empty.
struct KnownColumns {
  /// Of those that have tensors of their own.
  std::map<std::string, DType> types;
  std::set<std::string> in_matrix;
};

class ZipArchive;

inline constexpr std::uint64_t magic_bytes = 4096;

struct Format {
  std::string_view name;
  /// In lower case, with the dot.
  std::vector<std::string_view> extensions;
  /// Whether a file holds exactly one array, which has no name.
  bool single_array;
  /// This is given up to magic_bytes from the start of a file.
  bool (*has_magic)(std::string_view start);
  /// For a format that is a zip archive: whether this archive is one of its own.
  bool (*has_entries)(const ZipArchive& archive);
  /// For a format that is a folder: whether this folder is one of its own. With `has_entries` too, an import unpacks an
  /// archive.
  bool (*has_files)(const Path& folder);
  /// Null, like `create`, if the format is only read.
  bool (*holds)(DType dtype);
  /// Throws DamagedFile, or Unsupported past a limit. Callers add the file's name to the message.
  std::unique_ptr<Reader> (*open)(const Path& path, const ImportOptions& options);
  /// For a table: `open` for an append.
  std::unique_ptr<Reader> (*open_part)(const Path& path, const ImportOptions& options, const KnownColumns& known);
  /// If not null, an import opens all its files of this format as one, and errors must say which of them is at fault.
  std::unique_ptr<Reader> (*open_together)(const std::vector<Path>& paths, const ImportOptions& options);
  /// Makes a file or folder at `path`, where nothing is yet. `contents` outlives the writer.
  std::unique_ptr<Writer> (*create)(const Path& path, const Contents& contents);
  /// For a format that can be written front to back. It serves for files too if `create` is null.
  std::unique_ptr<Writer> (*stream)(StreamSink sink, const Contents& contents);
  /// Whether it writes rows of varying length, of the types that it holds.
  bool holds_ragged = false;
  /// Whether it can mark a text, byte string or row as missing.
  bool holds_missing = false;
  /// Whether its writer takes text and bytes, or only bytes, as fields that are padded to the longest.
  bool pads_strings = false;
  bool pads_bytes = false;
  /// Whether its members are columns of one length. Its writer then gets some whole rows of each in turn.
  bool is_table = false;
  /// Whether it has dimensions apart from its arrays. Coordinates then come along with the arrays that are chosen, and
  /// its writer knows the attributes for unlimited dimensions and those of characters.
  bool has_dimensions = false;
  /// Whether libraries load models from it.
  bool holds_weights = false;
  /// Whether its writer follows a FileLayout's chunks and codec, and its shards and version.
  bool takes_chunks = false;
  bool takes_shards = false;
};

[[nodiscard]] const Format& npy_format();
[[nodiscard]] const Format& npz_format();
[[nodiscard]] const Format& safetensors_format();
[[nodiscard]] const Format& safetensors_index_format();
[[nodiscard]] const Format& zarr_format();
[[nodiscard]] const Format& hdf5_format();
[[nodiscard]] const Format& netcdf_format();
[[nodiscard]] const Format& csv_format();
[[nodiscard]] const Format& tsv_format();
[[nodiscard]] const Format& raw_format();
[[nodiscard]] const Format& nd4j_format();
[[nodiscard]] const Format& dl4j_model_format();
[[nodiscard]] const Format& dl4j_stats_format();
[[nodiscard]] const Format& parquet_format();
[[nodiscard]] const Format& arrow_format();
[[nodiscard]] const Format& torch_format();
[[nodiscard]] const Format& mat_format();
[[nodiscard]] const Format& tiff_format();
[[nodiscard]] const Format& model_format();
[[nodiscard]] const Format& store_format();

[[nodiscard]] bool is_marked_as_netcdf(const Path& hdf5_file);

/// The format of that name if one is given, else by the file's content, else by the extension. Throws Unsupported.
[[nodiscard]] const Format& format_to_read(const Path& path, const std::optional<std::string>& name);
[[nodiscard]] const Format& format_to_write(const Path& path, const std::optional<std::string>& name);

}  // namespace tstore::formats
