#include "tools/formats/csv/format.hpp"

namespace tstore::formats {
namespace {

template <char Delimiter>
Format delimited(std::string_view name, std::string_view extension) {
  return {
      .name = name,
      .extensions = {extension},
      .single_array = true,
      .holds = [](DType dtype) { return kind_of(dtype) != DTypeKind::complex; },
      .open = [](const Path& path, const ImportOptions& options) { return csv::open(path, options, Delimiter); },
      .stream = [](StreamSink sink,
                   const Contents& contents) { return csv::stream(std::move(sink), contents, Delimiter); },
  };
}

}  // namespace

const Format& csv_format() {
  static const Format format = delimited<','>("csv", ".csv");
  return format;
}

const Format& tsv_format() {
  static const Format format = delimited<'\t'>("tsv", ".tsv");
  return format;
}

}  // namespace tstore::formats
