// From a store into a file.
#include <set>

#include <tstore/checks.hpp>

#include "mmap/local_path.hpp"
#include "tools/formats/base/conventions.hpp"
#include "tools/formats/base/stored.hpp"
#include "tools/formats/transfer/conversion.hpp"
#include "tools/formats/transfer/exported.hpp"
#include "tools/formats/transfer/output.hpp"
#include "tools/formats/transfer/registry.hpp"
#include "tools/formats/transfer/slicing.hpp"
#include "tools/formats/transfer/transfer.hpp"

namespace tstore {
namespace formats {
namespace {

using OpenTensor = FunctionRef<Tensor(std::string_view)>;

std::string describe_target(const Path& file) {
  return is_standard_stream(file) ? "standard output" : fmt::format("'{}'", file.native());
}

std::vector<std::string> names_to_export(const Snapshot& snapshot, const Format& format, const ExportOptions& options) {
  std::vector<std::string> names = options.names.empty() ? snapshot.keys(options.prefix) : options.names;
  std::set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  if (names.empty())
    fail<NotFound>("the store has no tensors{}",
                   options.prefix.empty() ? "" : fmt::format(" under '{}'", options.prefix));
  for (const std::string& name : names) {
    if (!name.starts_with(options.prefix) || name == options.prefix)
      fail<InvalidArgument>("'{}' does not go on from the prefix '{}'", name, options.prefix);
    if (!options.prefix.empty() && name[options.prefix.size()] == '/' && !format.single_array)
      fail<InvalidArgument>("without the prefix, '{}' would start with a slash; for that group, use --prefix {}/", name,
                            options.prefix);
  }
  if (format.single_array && !format.is_table && names.size() > 1) {
    fail<InvalidArgument>("{} holds one array, not {}; name one tensor, or export to .safetensors", format.name,
                          names.size());
  }
  return names;
}

Attributes attrs_to_export(const Snapshot& snapshot, const std::vector<std::string>& names,
                           const ExportOptions& options) {
  Attributes attrs;
  for (auto& [key, json] : options.names.empty() ? snapshot.attrs() : attrs_belonging_to(snapshot, names)) {
    if (options.prefix.empty() || (key.starts_with(options.prefix) && key != options.prefix))
      attrs.emplace(key.substr(options.prefix.size()), std::move(json));
  }
  return attrs;
}

/// The prefix of the checkpoint that has all of these tensors, if there is one. Its layout is the attribute of that
/// name.
std::optional<std::string> checkpoint_around(const Snapshot& snapshot, const std::vector<std::string>& names) {
  const auto [first, last] = std::ranges::minmax(names);
  const std::size_t common = std::ranges::mismatch(first, last).in1 - first.begin();
  for (std::size_t size = common + 1; size-- > 0;) {
    if (snapshot.attr(first.substr(0, size)).value_or("").starts_with(R"({"dict")")) return first.substr(0, size);
  }
  return std::nullopt;
}

/// Loaders of models want the framework's name, and the keys as the model has them.
void describe_weights(Contents& contents, const Snapshot& snapshot, const std::vector<std::string>& names,
                      const ExportOptions& options) {
  const auto checkpoint = checkpoint_around(snapshot, names);
  if (!checkpoint) return;
  contents.attrs.try_emplace("format", R"("pt")");
  if (options.prefix.size() < checkpoint->size() && options.warn)
    options.warn(fmt::format(
        "each key starts with '{0}', which a model's own do not; to leave it off, use --prefix {0}", *checkpoint));
}

/// What these tensors name as their bounds, or the coordinates of their axes do, which need not be exported.
std::set<std::string> bounds_among(const Snapshot& snapshot, OpenTensor open, const std::vector<std::string>& names) {
  std::set<std::string> coordinates;
  for (const std::string& name : names) {
    for (const std::string& dim : snapshot.info(name).dims) {
      coordinates.insert(name);
      coordinates.insert(std::string(group_of(name)) + dim);
    }
  }
  std::set<std::string> bounds;
  for (const std::string& name : coordinates) {
    if (!is_valid_name(name) || !snapshot.contains(name)) continue;
    for (std::string& found : bounds_named_by(name, open(name).attrs())) bounds.insert(std::move(found));
  }
  return bounds;
}

/// In any other format, xarray would show them as the user's.
void drop_netcdf_attrs(Contents& contents) {
  std::erase_if(contents.attrs, [](const auto& attr) { return last_part(attr.first) == unlimited_key; });
  for (Member& member : contents.members) member.attrs.erase(char_dim_key);
}

void check_layout(const FileLayout& layout, const Format& format, const std::vector<Member>& members) {
  if ((!format.takes_shards && (layout.shards || layout.zarr_format)) ||
      (!format.takes_chunks && (layout.chunks || layout.keeps_chunks || layout.codec)))
    fail<InvalidArgument>(
        "--shards and --zarr-format are for Zarr, and --chunks and --codec for NetCDF too, but not for {}",
        format.name);
  for (const auto& shape : {layout.chunks, layout.shards}) {
    if (!shape) continue;
    if (std::ranges::any_of(*shape, [](std::int64_t extent) { return extent < 1 && extent != -1; }) ||
        std::ranges::none_of(members, [&](const Member& member) { return member.shape.size() == shape->size(); }))
      fail<InvalidArgument>("chunks or shards of shape {} fit none of the tensors", to_string(*shape));
  }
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
  check_not_url(file);
  const Format& format = format_to_write(file, options.format);
  const auto output = prepare_output(file, format, options);
  Transfer transfer{.names = names_to_export(snapshot, format, options)};

  std::vector<TensorInfo> sliced;
  if (!options.isel.empty() || !options.slice.items().empty())
    std::ranges::transform(transfer.names, std::back_inserter(sliced),
                           [&](const std::string& name) { return snapshot.info(name); });
  check_slicing(sliced, options);

  Contents contents{.attrs = attrs_to_export(snapshot, transfer.names, options), .layout = options.layout};
  std::vector<Exported> sources;
  bool is_type_used = !options.dtype;
  const auto bounds = options.dtype ? bounds_among(snapshot, open, transfer.names) : std::set<std::string>();
  for (const std::string& name : transfer.names) {
    const Tensor tensor = open(name);
    Exported& source = sources.emplace_back(tensor, tensor.info(), bounds.contains(name), format, options);
    is_type_used = is_type_used || is_same_sort(*options.dtype, source.tensor.dtype());
    contents.members.push_back(source.member);
    source.member.attrs.clear();
    if (__builtin_add_overflow(transfer.bytes, source.bytes, &transfer.bytes) ||
        !std::in_range<std::int64_t>(transfer.bytes)) {
      fail<NoSpace>("the tensors together are larger than any file");
    }
  }
  mark_scalar_coordinates(contents, sliced, options);
  if (format.holds_weights) describe_weights(contents, snapshot, transfer.names, options);
  if (!format.has_dimensions) drop_netcdf_attrs(contents);
  check_layout(options.layout, format, contents.members);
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
