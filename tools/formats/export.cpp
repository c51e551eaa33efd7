// From a store into a file.
#include <set>

#include "tools/formats/columns.hpp"
#include "tools/formats/conversion.hpp"
#include "tools/formats/output.hpp"
#include "tools/formats/registry.hpp"
#include "tools/formats/transfer.hpp"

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
  if (format.single_array && names.size() > 1) {
    fail<InvalidArgument>("{} holds one array, not {}; name one tensor, or export to .safetensors", format.name,
                          names.size());
  }
  return names;
}

void copy_out(const Tensor& tensor, const Region& region, DType dtype, Cast cast, Writer& writer, std::size_t member,
              WindowBuffer& buffer, Meter& meter) {
  const auto limit = window_bytes / static_cast<std::int64_t>(item_size(dtype));
  region.for_each_window_of_blocks(writer.sweep(member), limit, [&](const Box& box) {
    const View window = buffer.take(dtype, box.shape);
    tensor.read_into(region.select(box), window, cast);
    writer.write(member, box, window);
    meter.add(window.nbytes());
  });
}

Member describe_member(const Tensor& tensor, const TensorInfo& info, const Region& region, const Format& format,
                       const ExportOptions& options) {
  const DType dtype = options.dtype.value_or(info.dtype);
  if (!format.holds(dtype)) {
    fail<InvalidType>("{} has no type {} for '{}'; convert it with --dtype, or choose another format", format.name,
                      to_string(dtype), info.name);
  }
  Member member{.name = info.name,
                .dtype = dtype,
                .shape = region.shape(),
                .dims = region.dims(),
                .attrs = tensor.attrs(),
                .fill_value = convert_fill(info.fill_value, dtype, options.cast),
                .chunks = region.chunks()};
  slice_columns(member.attrs, info.shape, region);
  return member;
}

Transfer export_tensors(const Snapshot& snapshot, OpenTensor open, const Path& file, const ExportOptions& options) try {
  const Format& format = format_to_write(file, options.format);
  const auto output = prepare_output(file, format, options);
  Transfer transfer{.names = names_to_export(snapshot, format, options)};

  Contents contents{.attrs = snapshot.attrs()};
  std::vector<std::pair<Tensor, Region>> sources;
  for (const std::string& name : transfer.names) {
    const Tensor tensor = open(name);
    const TensorInfo info = tensor.info();
    const Region& region = sources.emplace_back(tensor, Region(info, options.slice)).second;
    const Member& member = contents.members.emplace_back(describe_member(tensor, info, region, format, options));
    if (__builtin_add_overflow(transfer.bytes, byte_count(member.shape, item_size(member.dtype)), &transfer.bytes) ||
        !std::in_range<std::int64_t>(transfer.bytes)) {
      fail<NoSpace>("the tensors together are larger than any file");
    }
  }

  Meter meter(options.progress, transfer.bytes);
  try {
    const auto writer = output->open(contents);
    WindowBuffer buffer;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      // Moved, so that what the handle has opened goes before the next tensor is read.
      const auto [tensor, region] = std::move(sources[i]);
      copy_out(tensor, region, contents.members[i].dtype, options.cast, *writer, i, buffer, meter);
    }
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
