// From a store into a file.
#include <set>

#include "tools/formats/base/stored.hpp"
#include "tools/formats/transfer/conversion.hpp"
#include "tools/formats/transfer/exported.hpp"
#include "tools/formats/transfer/output.hpp"
#include "tools/formats/transfer/registry.hpp"
#include "tools/formats/transfer/transfer.hpp"

namespace tstore {
namespace formats {
namespace {

using OpenTensor = FunctionRef<Tensor(std::string_view)>;

std::string describe_target(const Path& file) {
  return is_standard_stream(file) ? "standard output" : fmt::format("'{}'", file.native());
}

std::vector<std::string> names_to_export(const Snapshot& snapshot, const Format& format, const ExportOptions& options) {
  std::vector<std::string> names = options.names.empty() ? snapshot.keys() : options.names;
  std::set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  if (names.empty()) fail<NotFound>("the store has no tensors");
  if (format.single_array && !format.is_table && names.size() > 1) {
    fail<InvalidArgument>("{} holds one array, not {}; name one tensor, or export to .safetensors", format.name,
                          names.size());
  }
  return names;
}

void check_table(const std::vector<Exported>& columns, const Format& format) {
  const Exported& first = columns.front();
  for (const Exported& column : columns) {
    const Shape& shape = column.region.shape();
    if (shape.empty())
      fail<InvalidArgument>("{} holds a table, and '{}' has no rows; leave it out, or choose another format",
                            format.name, column.member.name);
    if (shape[0] == first.region.shape()[0]) continue;
    fail<InvalidArgument>("{} holds one table, but '{}' has {} rows and '{}' has {}; name tensors of one length",
                          format.name, first.member.name, first.region.shape()[0], column.member.name, shape[0]);
  }
}

Transfer export_tensors(const Snapshot& snapshot, OpenTensor open, const Path& file, const ExportOptions& options) try {
  const Format& format = format_to_write(file, options.format);
  const auto output = prepare_output(file, format, options);
  Transfer transfer{.names = names_to_export(snapshot, format, options)};

  Contents contents{.attrs = options.names.empty() ? snapshot.attrs() : attrs_belonging_to(snapshot, transfer.names)};
  std::vector<Exported> sources;
  bool is_type_used = !options.dtype;
  for (const std::string& name : transfer.names) {
    Exported& source = sources.emplace_back(open(name), format, options);
    is_type_used = is_type_used || is_same_sort(*options.dtype, source.tensor.dtype());
    contents.members.push_back(source.member);
    source.member.attrs.clear();
    if (__builtin_add_overflow(transfer.bytes, source.bytes, &transfer.bytes) ||
        !std::in_range<std::int64_t>(transfer.bytes)) {
      fail<NoSpace>("the tensors together are larger than any file");
    }
  }
  if (!is_type_used) fail<InvalidType>("none of the tensors converts to {}", to_string(*options.dtype));
  if (format.is_table && (sources.size() > 1 || format.create != nullptr)) check_table(sources, format);

  Meter meter(options.progress, transfer.bytes);
  try {
    const auto writer = output->open(contents);
    write_members(std::move(sources), format, options.cast, *writer, meter);
    writer->finish();
    for (const auto& [name, reason] : writer->left_out()) {
      if (options.warn) options.warn(fmt::format("left '{}' out of {}: {}", name, describe_target(file), reason));
    }
  } catch (const ClosedPipe&) {
    return {transfer.names, meter.done()};
  }
  output->sync();
  meter.add(0);  // The last chance to cancel, after a sync that may have been long.
  output->publish();
  return transfer;
} catch (Error& error) {
  error.add_context("cannot export to " + describe_target(file));
  throw;
}

}  // namespace
}  // namespace formats

Transfer export_file(const Store& source, const Path& file, const ExportOptions& options) {
  const Snapshot snapshot = source.snapshot();
  const auto open = [&](std::string_view name) { return formats::tensor_to_read(source, snapshot, name); };
  return formats::export_tensors(snapshot, open, file, options);
}

Transfer export_file(const Snapshot& source, const Path& file, const ExportOptions& options) {
  return formats::export_tensors(
      source, [&](std::string_view name) { return source.tensor(name); }, file, options);
}

}  // namespace tstore
