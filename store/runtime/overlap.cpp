#include "store/runtime/overlap.hpp"

#include "buffers/view/copy.hpp"

namespace tstore {
namespace {

constexpr std::int64_t max_heap_copy_bytes = 64 << 20;

}  // namespace

View spare_memory(const Connection& connection, DType dtype, const Shape& shape) {
  const std::int64_t bytes = byte_count(shape, item_size(dtype));
  if (bytes <= max_heap_copy_bytes) return View::uninitialized(dtype, shape);
  const File file = File::temporary(connection.shared_store() ? connection.store().folder.path()
                                                              : std::filesystem::temp_directory_path());
  file.allocate({0, static_cast<std::uint64_t>(bytes)});
  auto mapping = std::make_shared<const Mapping>(file, bytes, Mapping::Access::write);
  return View(View::Memory{
      .data = mapping->data(), .dtype = dtype, .shape = shape, .writable = true, .owner = std::move(mapping)});
}

View apart_from(Bytes target, const View& view, const Connection& connection) {
  if (!share_bytes(target, extent_of(view))) return view;
  View copy = spare_memory(connection, view.dtype(), view.shape());
  copy.assign(view);
  return copy;
}

bool indices_overlap(const Selection& selection, Bytes target) {
  return std::ranges::any_of(selection.items(), [&](const Index& item) {
    if (const auto* mask = std::get_if<Mask>(&item)) return share_bytes(target, extent_of(mask->chosen));
    const auto* indices = std::get_if<Indices>(&item);
    return indices != nullptr && share_bytes(target, extent_of(indices->positions));
  });
}

void detach_indices(Resolved& selection, Bytes target, const Connection& connection) {
  for (PointSet& set : selection.point_sets) {
    if (set.mask) set.mask = apart_from(target, *set.mask, connection);
    for (View& indices : set.indices) indices = apart_from(target, indices, connection);
  }
}

}  // namespace tstore
