// Moving tensors between a store and array files, in bounded memory.
#pragma once

#include <tstore/tstore.hpp>

namespace tstore {

/// What a row of empty cells, or a blank line in a table of one column, stands for.
enum class EmptyRows { skip, nan };

/// Whether the last axis varies fastest, or the first.
enum class Order { c, fortran };

/// The order of day, month and year in dates such as 01/02/2031.
enum class DateOrder { dmy, mdy, ymd };

/// How to read CSV and TSV. What is absent is taken from the file, and is an error where the file is ambiguous.
struct CsvOptions {
  std::optional<char> delimiter = std::nullopt;
  /// '.' or ','.
  std::optional<char> decimal = std::nullopt;
  /// Whether the table's first row holds the columns' names.
  std::optional<bool> header = std::nullopt;
  /// The number of lines above the table.
  std::optional<std::int64_t> skip_lines = std::nullopt;
  /// A name that iconv knows.
  std::string encoding = "utf-8";
  /// The number of lines below the table, up to the last that is not blank.
  std::optional<std::int64_t> skip_footer = std::nullopt;
  /// Cells that mean NaN, besides the usual ones.
  std::vector<std::string> missing{};
  std::optional<EmptyRows> empty_rows = std::nullopt;
  /// Gives each column a tensor of its own type, in place of one matrix for the numbers.
  bool columns = false;
  /// Columns to keep as text, whatever they look like.
  std::vector<std::string> text{};
  /// With it, a year of two digits is from 1969 to 2068.
  std::optional<DateOrder> date_order = std::nullopt;
};

/// Where the elements of a raw file are, and in what order. ImportOptions::dtype and shape describe them.
struct RawOptions {
  std::uint64_t offset = 0;
  std::endian byte_order = std::endian::little;
  Order order = Order::c;
};

struct ImportOptions {
  /// The tensor's name, for files of one array. Otherwise such a file gives its stem, and a container its inner names.
  std::optional<std::string> name = std::nullopt;
  /// Goes before each name that a file gives, and each key of its metadata.
  std::string prefix{};
  /// A name from docs/file-formats.md, such as "npy". If absent, the content decides, or else the extension.
  std::optional<std::string> format = std::nullopt;
  /// The type to store, for the arrays of its own sort: numbers, dates, durations, or text and bytes.
  std::optional<DType> dtype = std::nullopt;
  Cast cast = Cast::checked;
  /// The shape that each array must have, in which -1 is any extent. A raw file's size tells one such.
  OptionalShape shape = std::nullopt;
  /// These four apply to the tensors that the import creates.
  Storage storage = Storage::chunked;
  Chunks chunks = Chunking::automatic;
  std::string codec = "zstd";
  bool constant = false;
  /// Adds each array to the tensor of its name, created if missing: as rows, or as one row if it lacks the first axis.
  bool append = false;
  /// Replaces tensors and attributes of the same names.
  bool overwrite = false;
  /// Throws Unsupported in place of each warning.
  bool strict = false;
  ProgressCallback progress{};
  /// Told of each thing in a file that is left out, and why. By default that is logged.
  std::function<void(const std::string&)> warn{};
  CsvOptions csv{};
  RawOptions raw{};
  /// The arrays, groups or columns to import. All if empty.
  std::vector<std::string> only{};
  /// Leaves out, with a warning, an array or column that cannot be stored, which otherwise is Unsupported.
  bool partial = false;
  /// Appends along the axis of this name, and implies `append`. Arrays that lack it must equal the store's.
  std::optional<std::string> append_dim = std::nullopt;
};

/// How Zarr and NetCDF files hold their arrays. Any other format refuses these.
struct FileLayout {
  /// For the tensors of that rank. Here and in `shards`, -1 is the whole axis.
  std::optional<Shape> chunks = std::nullopt;
  /// Gives Zarr the tensors' own chunks, in place of ones of about 4 MiB.
  bool keeps_chunks = false;
  /// For Zarr 3, and the tensors of that rank: whole numbers of chunks, that go in one file.
  std::optional<Shape> shards = std::nullopt;
  /// "zstd", "gzip", "blosc" or "none", with a level as in "zstd:9".
  std::optional<std::string> codec = std::nullopt;
  /// 2 or 3.
  std::optional<int> zarr_format = std::nullopt;

  /// `chunks` for an array of that shape, if they have its rank.
  [[nodiscard]] std::optional<Shape> chunks_for(const Shape& shape) const {
    if (!chunks || chunks->size() != shape.size()) return std::nullopt;
    Shape fitted = *chunks;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (fitted[axis] == -1) fitted[axis] = shape[axis] > 0 ? shape[axis] : 1;
    }
    return fitted;
  }
};

struct ExportOptions {
  /// The tensors to write. All if empty.
  std::vector<std::string> names{};
  /// The part of each tensor to write. Masks, and index arrays of more than one axis, are Unsupported.
  Selection slice{};
  /// The type to write, for the tensors of its own sort. If absent, a type that the format lacks is InvalidType.
  std::optional<DType> dtype = std::nullopt;
  Cast cast = Cast::checked;
  /// A name from docs/file-formats.md. If absent, the extension decides, and standard output gets "npy".
  std::optional<std::string> format = std::nullopt;
  /// Replaces an existing file, or folder of the same format, which otherwise is Exists.
  bool force = false;
  ProgressCallback progress{};
  /// Told of each attribute or name of an axis that a format which has them cannot hold.
  std::function<void(const std::string&)> warn{};
  /// Only the tensors and attributes whose names start so, without it.
  std::string prefix{};
  /// In place of `slice`: an index for the axes of each name.
  std::map<std::string, Index> isel{};
  FileLayout layout{};
};

/// What an import or export moved.
struct Transfer {
  /// The tensors, each once.
  std::vector<std::string> names;
  /// The size of their elements in the files.
  std::uint64_t bytes = 0;
};

/// Imports all the files in one commit, or changes nothing. Their metadata becomes attributes of the store.
/// "-" is standard input; it and other pipes are first copied to a temporary file beside the store.
///
/// Throws Corrupt for a malformed file, Unsupported for an unknown format or data that cannot be stored, Exists for
/// a name that is taken, and InvalidArgument if the calling thread has a transaction open on the store.
Transfer import_files(const Store& store, const std::vector<std::filesystem::path>& files,
                      const ImportOptions& options = {});
/// Opens the store by `open_options`, whose mode is ignored. A missing store appears only if the import succeeds.
Transfer import_files(const std::filesystem::path& store, const std::vector<std::filesystem::path>& files,
                      const ImportOptions& options = {}, const OpenOptions& open_options = {});
/// import_files for one file.
Transfer import_file(const Store& store, const std::filesystem::path& file, const ImportOptions& options = {});

/// Writes tensors and, if the format has metadata, the store's attributes that belong to them. The file appears only
/// when complete and synced. All is as of one generation, but for mapped tensors that are not constant, which are read
/// as found. Throws Corrupt for damaged elements.
/// "-" is standard output, where a pipe that its reader closes ends the export without an error.
Transfer export_file(const Store& source, const std::filesystem::path& file, const ExportOptions& options = {});
/// Throws Unsupported for a mapped tensor that is not constant.
Transfer export_file(const Snapshot& source, const std::filesystem::path& file, const ExportOptions& options = {});

}  // namespace tstore
