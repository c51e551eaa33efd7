// The list of formats, and choosing one for a file.
#include <algorithm>
#include <cctype>

#include "tools/formats/format.hpp"
#include "tools/formats/packed.hpp"
#include "tools/formats/zip.hpp"

namespace tstore::formats {
namespace {

auto all_formats() {
  return std::array{&npy_format(), &safetensors_format(), &zarr_format(),       &hdf5_format(),      &csv_format(),
                    &tsv_format(), &nd4j_format(),        &dl4j_model_format(), &dl4j_stats_format()};
}

std::string format_names() {
  std::string names;
  for (const Format* format : all_formats()) names.append(names.empty() ? "" : ", ").append(format->name);
  return names;
}

const Format& by_name(std::string_view name) {
  for (const Format* format : all_formats()) {
    if (format->name == name) return *format;
  }
  fail<Unsupported>("unknown format '{}'; the formats are {}", name, format_names());
}

const Format& by_extension(const Path& path) {
  std::string extension = path.extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const Format* format : all_formats()) {
    if (std::ranges::count(format->extensions, extension) != 0) return *format;
  }
  fail<Unsupported>("its format is not known; the formats are {}, and --format names one", format_names());
}

const Format& by_zip_entries(const Path& path) {
  const ZipArchive archive(path);
  for (const Format* format : all_formats()) {
    if (format->has_entries != nullptr && format->has_entries(archive)) return *format;
  }
  fail<Unsupported>("it is a zip archive in no known format; the formats are {}, and --format names one",
                    format_names());
}

const Format* by_content(const Path& path) {
  const File file(path, File::Access::read);
  const std::string start = read_text(file, 0, std::min(file.status().size, magic_bytes));
  if (start.starts_with("version https://git-lfs")) {
    fail<DamagedFile>("it is a Git LFS pointer, not the data; fetch that with 'git lfs pull'");
  }
  for (const Format* format : all_formats()) {
    if (format->has_magic != nullptr && format->has_magic(start)) return format;
  }
  if (has_zip_magic(start)) return &by_zip_entries(path);
  if (start.starts_with("\x1F\x8B\x08")) fail<Unsupported>("it is compressed with gzip; unpack it first");
  return nullptr;
}

}  // namespace

const Format& format_to_read(const Path& path, const std::optional<std::string>& name) {
  if (!status_of(path)) fail<NotFound>("there is no such file");
  const bool is_file = std::filesystem::is_regular_file(path);
  if (!is_file && !std::filesystem::is_directory(path)) {
    fail<Unsupported>("it is a pipe or device; save the data to a file first");
  }
  if (name) return by_name(*name);
  const Format* recognized = is_file ? by_content(path) : nullptr;
  return recognized != nullptr ? *recognized : by_extension(path);
}

const Format& format_to_write(const Path& path, const std::optional<std::string>& name) {
  const Format& format = name ? by_name(*name) : by_extension(path);
  if (format.create == nullptr) fail<Unsupported>("tstore reads the format {}, but does not write it", format.name);
  return format;
}

}  // namespace tstore::formats
