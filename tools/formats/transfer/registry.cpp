#include "tools/formats/transfer/registry.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

#include "tools/formats/archive/zip.hpp"
#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

std::string format_names() {
  std::string names;
  for (const Format* format : all_formats()) names.append(names.empty() ? "" : ", ").append(format->name);
  return names;
}

[[noreturn]] void fail_unknown(std::string_view cause) {
  fail<Unsupported>("{}; the formats are {}, and --format names one", cause, format_names());
}

const Format* find_format(FunctionRef<bool(const Format&)> matches) {
  for (const Format* format : all_formats()) {
    if (matches(*format)) return format;
  }
  return nullptr;
}

const Format& by_name(std::string_view name) {
  if (const Format* found = find_format([&](const Format& format) { return format.name == name; })) return *found;
  fail<Unsupported>("unknown format '{}'; the formats are {}", name, format_names());
}

const Format* by_extension(const Path& path) {
  std::string name = without_trailing_slash(path).filename();
  boost::to_lower(name, std::locale::classic());
  return find_format([&](const Format& format) {
    return std::ranges::any_of(format.extensions, [&](std::string_view ending) { return name.ends_with(ending); });
  });
}

const Format* by_files(const Path& folder) {
  return find_format([&](const Format& format) { return format.has_files != nullptr && format.has_files(folder); });
}

const Format* by_zip_entries(const Path& path) {
  const ZipArchive archive(path);
  const Format* found =
      find_format([&](const Format& format) { return format.has_entries != nullptr && format.has_entries(archive); });
  if (found == nullptr) fail_unknown("it is a zip archive in no known format");
  return found;
}

const Format* by_content(const Path& path) {
  const File file(path, File::Access::read);
  const std::string start = read_text(file, 0, std::min(file.status().size, magic_bytes));
  check_not_git_pointer(path);
  if (has_zip_magic(start)) return by_zip_entries(path);
  return find_format([&](const Format& format) { return format.has_magic != nullptr && format.has_magic(start); });
}

}  // namespace

std::span<const Format* const> all_formats() {
  static const std::array formats{
      &npy_format(),        &npz_format(),     &safetensors_format(), &safetensors_index_format(),
      &zarr_format(),       &hdf5_format(),    &netcdf_format(),      &csv_format(),
      &tsv_format(),        &raw_format(),     &nd4j_format(),        &dl4j_model_format(),
      &dl4j_stats_format(), &parquet_format(), &arrow_format(),       &torch_format(),
      &mat_format(),        &tiff_format(),    &model_format(),       &store_format()};
  return formats;
}

const Format& format_to_read(const Path& path, const Path& given, const ImportOptions& options) {
  const Format* named = by_extension(given);
  if (named == &safetensors_index_format() && options.format == safetensors_format().name) return *named;
  if (options.format) return by_name(*options.format);
  // Raw elements may spell any magic.
  if (named == &raw_format()) return *named;
  const bool is_folder = std::filesystem::is_directory(path);
  const Format* recognized = is_folder ? by_files(path) : by_content(path);
  if (recognized == &hdf5_format() && (named == &netcdf_format() || is_marked_as_netcdf(path))) return netcdf_format();
  if (recognized != nullptr) return *recognized;
  // ND4J's files have been recognized by now, and .bin is as common for raw ones. A .txt may hold anything.
  const bool could_be_raw =
      !is_folder && (named == nullptr || given.extension() == ".bin" || given.extension() == ".txt");
  if (could_be_raw && options.dtype && options.shape) return raw_format();
  if (named == nullptr) fail_unknown(is_folder ? "it is a folder in no known format" : "its format is not known");
  if (is_folder && named == &parquet_format())
    fail<Unsupported>(
        "it is a folder of parts; name its files, with --append. Columns that only its subfolders' names hold are not "
        "read");
  return *named;
}

const Format& format_to_read(const Path& path, const std::optional<std::string>& name) {
  return format_to_read(path, path, {.format = name});
}

const Format& format_to_write(const Path& path, const std::optional<std::string>& name) {
  const Format* format = name ? &by_name(*name) : is_standard_stream(path) ? &npy_format() : by_extension(path);
  if (format == nullptr) fail_unknown("its format is not known");
  if (format->create == nullptr && format->stream == nullptr) {
    fail<Unsupported>("tstore reads the format {}, but does not write it", format->name);
  }
  return *format;
}

}  // namespace tstore::formats
