#include "tools/formats/adapted/host.hpp"

#include "tools/formats/archive/zip.hpp"

namespace tstore::formats {
namespace {

using namespace std::string_view_literals;

std::optional<AdapterHost> adapter_host;

const AdapterHost& host_for(std::string_view format) {
  if (adapter_host) return *adapter_host;
  const std::string_view extra = format == "parquet" ? "arrow" : format == "mat" ? "matlab" : format;
  fail<Unsupported>(
      "the format {} needs the tstore command that comes with Python's package: pip install 'tstore-mmap[{}]'", format,
      extra);
}

template <const Format& (*Self)()>
std::unique_ptr<Reader> open_adapted(const Path& path, const ImportOptions& options) {
  return host_for(Self().name).open(Self().name, path, options, {});
}

bool arrow_holds(DType dtype) {
  return is_time(dtype) ? unit_of(dtype) <= TimeUnit::nanoseconds &&
                              (kind_of(dtype) == DTypeKind::datetime || unit_of(dtype) >= TimeUnit::weeks)
                        : is_string(dtype) || (!numpy_code(dtype).empty() && kind_of(dtype) != DTypeKind::complex);
}

template <const Format& (*Self)()>
Format table_format(std::string_view name, std::initializer_list<std::string_view> extensions,
                    bool (*has_magic)(std::string_view)) {
  return {.name = name,
          .extensions = extensions,
          .has_magic = has_magic,
          .holds = arrow_holds,
          .open = open_adapted<Self>,
          .open_part =
              [](const Path& path, const ImportOptions& options, const KnownColumns& known) {
                return host_for(Self().name).open(Self().name, path, options, known);
              },
          .create = [](const Path& path,
                       const Contents& contents) { return host_for(Self().name).create(Self().name, path, contents); },
          .holds_ragged = true,
          .holds_missing = true,
          .is_table = true};
}

}  // namespace

void set_adapter_host(const AdapterHost& host) { adapter_host = host; }

const Format& parquet_format() {
  static const Format format = table_format<parquet_format>("parquet", {".parquet", ".pq"}, [](std::string_view start) {
    return start.starts_with("PAR1") && start.find('\0') != start.npos;
  });
  return format;
}

const Format& arrow_format() {
  static const Format format =
      table_format<arrow_format>("arrow", {".arrow", ".feather", ".arrows", ".ipc"},
                                 [](std::string_view start) { return start.starts_with("ARROW1\0\0"sv); });
  return format;
}

const Format& torch_format() {
  static const Format format{
      .name = "torch",
      .extensions = {".pt", ".pth", ".ckpt"},
      // Before version 1.6, a file was pickles, of which the first has this number.
      .has_magic =
          [](std::string_view start) {
            return start.starts_with('\x80') &&
                   start.substr(0, 32).find("\x8A\x0Al\xFC\x9C\x46\xF9 j\xA8P\x19") != start.npos;
          },
      .has_entries =
          [](const ZipArchive& archive) {
            return std::ranges::any_of(archive.entries(),
                                       [](const auto& entry) { return entry.name.ends_with("/data.pkl"); });
          },
      .open = open_adapted<torch_format>};
  return format;
}

const Format& mat_format() {
  static const Format format{
      .name = "mat",
      .extensions = {".mat"},
      .has_magic = [](std::string_view start) { return start.starts_with("MATLAB 5.0 MAT-file"); },
      .open = open_adapted<mat_format>};
  return format;
}

const Format& tiff_format() {
  static const Format format{
      .name = "tiff",
      .extensions = {".tif", ".tiff"},
      .has_magic =
          [](std::string_view start) {
            return std::ranges::count(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}, start.substr(0, 4)) != 0;
          },
      .open = open_adapted<tiff_format>};
  return format;
}

}  // namespace tstore::formats
