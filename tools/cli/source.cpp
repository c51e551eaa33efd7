#include "tools/cli/source.hpp"

#include <fmt/format.h>

#include "tools/cli/lookup.hpp"
#include "tools/cli/written_parts.hpp"
#include "tools/formats/transfer/transfer.hpp"

namespace tstore::cli {
namespace {

/// Small enough to be still in the processor's cache when it is visited.
constexpr std::int64_t scan_bytes = 8 << 20;

Tensor find_tensor(const Arguments& arguments, const Store& store) {
  const Snapshot snapshot = snapshot_at(arguments, store);
  const std::string& name = *arguments.name;
  check_tensor(arguments, snapshot, name);
  return arguments.tag ? snapshot.tensor(name) : formats::tensor_to_read(store, snapshot, name);
}

/// The number of written elements, if reading only those is the quicker way. Whole windows use all cores.
std::optional<std::int64_t> count_if_sparse(const Source& source) {
  const Shape& shape = source.region.shape();
  const auto bytes = static_cast<std::uint64_t>(byte_count(shape, item_size(source.info.dtype)));
  // A small slice of much data must not pay for a list of all its chunks.
  if (source.info.storage == Storage::mapped || bytes <= source.info.stored_bytes) return std::nullopt;
  std::int64_t written = 0;
  for_each_written_part(source, [&](const Box& part) { written += element_count(part.shape); });
  return written <= element_count(shape) / 4 ? std::optional(written) : std::nullopt;
}

}  // namespace

Source::Source(const Arguments& arguments)
    : store(open_store(arguments, Mode::read)),
      tensor(find_tensor(arguments, store)),
      info(tensor.info()),
      region(info, arguments.slice) {}

Shape Source::shape() const {
  Shape all = region.shape();
  for (const std::int64_t extent : std::span(info.shape).subspan(outer_shape(info.shape).size())) all.push_back(extent);
  return all;
}

std::string Source::json_members() const {
  std::vector<std::string> extents;
  for (const std::int64_t extent : shape()) extents.push_back(extent == ragged ? "null" : std::to_string(extent));
  return fmt::format(R"("name":{},"shape":[{}],"dtype":"{}")", json_string(info.name), fmt::join(extents, ","),
                     to_string(info.dtype));
}

void Source::verify_if_whole() const {
  if (element_count(region.shape()) >= element_count(outer_shape(info.shape))) tensor.verify_checksum();
}

std::int64_t Source::scan(const ProgressCallback& progress, FunctionRef<void(const Box&, const View&)> visit) const {
  verify_if_whole();
  const auto size = static_cast<std::int64_t>(item_size(info.dtype));
  const std::int64_t count = element_count(region.shape());
  const auto written = count_if_sparse(*this);
  formats::Meter meter(progress, written.value_or(count) * size);
  formats::WindowBuffer buffer;
  const auto read_part = [&](const Box& part) {
    region.for_each_window_in(part, {}, scan_bytes / size, [&](const Box& box) {
      const View window = buffer.take(info.dtype, box.shape);
      tensor.read_into(region.select(box), window);
      visit(box, window);
      meter.add(window.nbytes());
    });
  };
  written ? for_each_written_part(*this, read_part) : read_part(region.whole());
  return count - written.value_or(count);
}

}  // namespace tstore::cli
