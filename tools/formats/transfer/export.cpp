// From a store into a file.
#include <set>

#include "tools/formats/base/columns.hpp"
#include "tools/formats/transfer/conversion.hpp"
#include "tools/formats/transfer/exported_attrs.hpp"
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
  if (format.single_array && names.size() > 1) {
    fail<InvalidArgument>("{} holds one array, not {}; name one tensor, or export to .safetensors", format.name,
                          names.size());
  }
  return names;
}

/// What to read for one member.
struct Source {
  Tensor tensor;
  Region region;
  /// Set if the member is sparse.
  std::optional<CellSet> written;
};

/// The cells of the region that hold written elements. Nothing if it is as quick to read it all.
std::optional<CellSet> written_cells(const Tensor& tensor, const TensorInfo& info, const Region& region) {
  // Listing this many chunks takes no longer than exporting one.
  constexpr std::int64_t listed_per_exported = 256;
  struct Dense {};
  const std::int64_t elements = element_count(region.shape());
  if (info.storage != Storage::chunked || elements == 0 || region.shape().empty()) return std::nullopt;
  const std::int64_t chunks = elements / element_count(region.chunks());
  CellSet cells(region.shape(), region.chunks());
  std::int64_t listed = 0;
  std::int64_t written = 0;
  const auto list = [&](Region::Visit take) {
    tensor.for_each_written([&](const Box& chunk) {
      if (++listed / listed_per_exported > chunks) throw Dense();
      take(chunk);
    });
  };
  try {
    region.for_each_part_in(list, [&](const Box& part) {
      written += element_count(part.shape);
      if (written > elements / 2) throw Dense();
      cells.add(part);
    });
  } catch (const Dense&) {
    return std::nullopt;
  }
  return cells;
}

void copy_out(Source source, const Member& member, Cast cast, Writer& writer, std::size_t index, WindowBuffer& buffer,
              Meter& meter) {
  const auto element_bytes = static_cast<std::int64_t>(item_size(member.dtype));
  const std::int64_t limit = window_bytes / element_bytes;
  std::int64_t left = element_count(member.shape);
  if (left >= source.tensor.size()) source.tensor.verify_checksum();
  const auto copy_window = [&](const Box& box) {
    const View window = buffer.take(member.dtype, box.shape);
    source.tensor.read_into(source.region.select(box), window, cast);
    writer.write(index, box, with_plain_bools(window));
    left -= window.size();
    meter.add(window.nbytes());
  };
  const Sweep sweep = writer.sweep(index);
  if (!source.written || !writer.implies_fill(index)) {
    return source.region.for_each_window_of_blocks(sweep, limit, copy_window);
  }
  CellSet blocks(member.shape, sweep.block.empty() ? member.chunks : sweep.block);
  source.written->for_each(limit, [&](const Box& box) { blocks.add(box); });
  blocks.for_each(limit, copy_window);
  meter.add(left * element_bytes);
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

  Contents contents{.attrs = options.names.empty() ? snapshot.attrs() : attrs_belonging_to(snapshot, transfer.names)};
  std::vector<Source> sources;
  for (const std::string& name : transfer.names) {
    const Tensor tensor = open(name);
    const TensorInfo info = tensor.info();
    Source& source = sources.emplace_back(Source{tensor, Region(info, options.slice)});
    Member& member = contents.members.emplace_back(describe_member(tensor, info, source.region, format, options));
    // A fill value that the type cannot hold must fail where it is read.
    if (member.fill_value) source.written = written_cells(tensor, info, source.region);
    member.is_sparse = source.written.has_value();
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
      copy_out(std::move(sources[i]), contents.members[i], options.cast, *writer, i, buffer, meter);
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
