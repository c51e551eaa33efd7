#include "tools/formats/csv/format.hpp"

namespace tstore::formats {
namespace {

template <char Delimiter>
Format delimited(std::string_view name, std::initializer_list<std::string_view> extensions) {
  return {
      .name = name,
      .extensions = extensions,
      .single_array = true,
      .holds = [](DType dtype) { return kind_of(dtype) != DTypeKind::complex && dtype != DType::bytes; },
      .open = [](const Path& path, const ImportOptions& options) { return csv::open(path, options, Delimiter); },
      .open_part = [](const Path& path, const ImportOptions& options,
                      const KnownColumns& known) { return csv::open(path, options, Delimiter, known); },
      .stream = [](StreamSink sink,
                   const Contents& contents) { return csv::stream(std::move(sink), contents, Delimiter); },
      .holds_missing = true,
      .is_table = true,
  };
}

}  // namespace

const Format& csv_format() {
  static const Format format = delimited<','>("csv", {".csv", ".txt"});
  return format;
}

const Format& tsv_format() {
  static const Format format = delimited<'\t'>("tsv", {".tsv"});
  return format;
}

}  // namespace tstore::formats
