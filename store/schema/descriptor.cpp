#include "store/schema/descriptor.hpp"

#include "index/versions.hpp"

namespace tstore {

Descriptor Descriptor::decode(Id id, Generation birth, std::string_view record) {
  auto stored = index::decode<index::Tensor>(record);
  Descriptor tensor{.id = id,
                    .name = std::move(stored.name),
                    .dtype = static_cast<DType>(stored.dtype),
                    .storage = static_cast<Storage>(stored.storage),
                    .codec = std::move(stored.codec),
                    .fill_value = stored.fill_value,
                    .persistent = stored.persistent,
                    .constant = stored.constant,
                    .generation = birth,
                    .reset = stored.reset,
                    .stored_bytes = stored.stored_bytes,
                    .content_checksum = stored.content_checksum,
                    .values = stored.values};
  if (tensor.is_ragged()) tensor.cell_type = static_cast<DType>(stored.cell_type);
  if (!is_element_type(tensor.dtype) || (!is_element_type(tensor.cell_type) && !is_string(tensor.cell_type)) ||
      (!tensor.mapped() && tensor.storage != Storage::chunked)) {
    fail<Unsupported>("'{}' has type number {} and storage number {}, which need a newer tstore",
                      shown_name(tensor.name), tensor.is_ragged() ? stored.cell_type : stored.dtype, stored.storage);
  }
  for (auto& axis : stored.axes) {
    tensor.shape.push_back(axis.extent);
    if (!tensor.mapped()) tensor.chunks.push_back(axis.chunk);
    if (stored.has_dims) tensor.dims.push_back(std::move(axis.name));
  }
  if (stored.tail_rows != 0) tensor.tail = {tensor.shape[0] - stored.tail_rows, stored.tail_rows, stored.tail_appends};
  return tensor;
}

std::string Descriptor::tail_chunk() const {
  if (!tail) return {};
  Shape coordinates = Shape::filled(shape.size(), 0);
  coordinates[0] = tail.first_row / chunks[0];
  return index::chunk_key(id, coordinates);
}

std::string Descriptor::encode() const {
  index::Tensor stored{.dtype = static_cast<std::uint8_t>(dtype),
                       .storage = static_cast<std::uint8_t>(storage),
                       .persistent = persistent,
                       .constant = constant,
                       .has_dims = !dims.empty(),
                       .fill_value = fill_value,
                       .reset = reset,
                       .stored_bytes = stored_bytes,
                       .content_checksum = content_checksum,
                       .tail_rows = tail.rows,
                       .tail_appends = tail.appends,
                       .values = values,
                       .cell_type = is_ragged() ? static_cast<std::uint8_t>(cell_type) : std::uint8_t{0},
                       .name = name,
                       .codec = codec};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    stored.axes.push_back({shape[axis], mapped() ? 0 : chunks[axis], dims.empty() ? "" : dims[axis]});
  }
  return index::encode(stored);
}

TensorInfo Descriptor::info() const {
  return {name,
          dtype,
          shape,
          storage,
          chunks,
          codec,
          fill_view().copy(),
          dims,
          persistent,
          constant,
          generation,
          mapped() ? nbytes() : stored_bytes + (tail ? tail.rows * chunk_row_bytes() : 0)};
}

Descriptor Descriptor::as_copy(const index::Copy& copy, Generation tagged) const {
  Descriptor kept = *this;
  kept.constant = true;
  kept.generation = tagged;  // Two copies can differ though no commit changed the tensor between them.
  kept.content_checksum = copy.content_checksum;
  kept.copy_file = copy.file;
  return kept;
}

DescriptorPointer find_descriptor(const index::Transaction& transaction, Id id, Generation generation) {
  const auto version = index::find_version(transaction, index::Table::tensors, index::number_key(id), generation);
  return version ? std::make_shared<const Descriptor>(Descriptor::decode(id, version->birth, version->record))
                 : nullptr;
}

bool decodes_alike(const Descriptor& a, const Descriptor& b) {
  return std::tie(a.dtype, a.chunks, a.codec, a.fill_value) == std::tie(b.dtype, b.chunks, b.codec, b.fill_value);
}

}  // namespace tstore
