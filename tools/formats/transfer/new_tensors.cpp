#include "tools/formats/transfer/new_tensors.hpp"

#include "tools/formats/transfer/conversion.hpp"

namespace tstore::formats {
namespace {

bool is_beside_matrix(const Member& member, const Format& format) {
  return format.is_table && format.single_array && member.name.starts_with('.');
}

}  // namespace

bool is_numeric(const Member& member, const Format& format) {
  return is_number(member.dtype) && !member.is_ragged() && !is_beside_matrix(member, format);
}

std::optional<DType> asked_type(const Member& member, const Format& format, const ImportOptions& options) {
  const bool applies = options.dtype && takes_type(member, *options.dtype) &&
                       !(is_number(member.dtype) && is_beside_matrix(member, format));
  return applies ? options.dtype : std::nullopt;
}

CreateOptions options_for_new(const Member& member, const Format& format, const ImportOptions& options, DType dtype,
                              const Shape& shape) {
  CreateOptions create{.shape = shape,
                       .dtype = dtype,
                       .dims = member.dims,
                       .attrs = member.attrs,
                       .constant = options.constant,
                       .overwrite = options.overwrite};
  convert_marks(create.attrs, member.dtype, dtype);
  const bool numeric = is_numeric(member, format);
  const auto* chunks = std::get_if<Shape>(&options.chunks);
  if (!member.is_ragged()) {
    create.storage = options.storage;
    create.fill_value = convert_fill(member.fill_value, dtype, options.cast);
  }
  if (numeric || chunks == nullptr || (chunks->size() == shape.size() && !member.is_ragged()))
    create.chunks = options.chunks;
  if (chunks == nullptr && std::get<Chunking>(options.chunks) == Chunking::automatic &&
      create.storage == Storage::chunked && !member.chunks.empty() && member.chunks.size() == shape.size())
    create.chunks = member.chunks;
  if ((numeric && !is_label(member)) || !parse_codec(options.codec).lossy) create.codec = options.codec;
  return create;
}

}  // namespace tstore::formats
