#include "tools/formats/zarr/blob.hpp"

#include "mmap/mapping.hpp"
#include "tools/formats/base/packed.hpp"

namespace tstore::formats::zarr {
namespace {

std::shared_ptr<Mapping> map_temporary(std::size_t size) try {
  std::error_code error;
  const Path folder = std::filesystem::temp_directory_path(error);
  if (error) fail_system(error.value(), "find", "TMPDIR");
  const File file = File::temporary(folder);
  file.allocate({0, size});
  return std::make_shared<Mapping>(file, size, Mapping::Access::write);
} catch (Error& error) {
  error.add_context("decoding needs temporary files, in a folder that TMPDIR can name");
  throw;
}

}  // namespace

Blob Blob::make(std::size_t capacity, FunctionRef<std::size_t(MutableBytes)> fill) {
  if (capacity > max_private_blob_bytes) return make_mapped(capacity, fill);
  const View memory = View::uninitialized(DType::uint8, {static_cast<std::int64_t>(capacity)});
  return {{memory.data(), fill({memory.mutable_data(), capacity})}, memory.owner()};
}

Blob Blob::make_mapped(std::size_t capacity, FunctionRef<std::size_t(MutableBytes)> fill) {
  const auto mapping = map_temporary(capacity);
  return {{mapping->data(), fill({mapping->data(), capacity})}, mapping, true};
}

Stored Stored::slice(ByteRange part) const {
  if (part.size > range.size || part.offset > range.size - part.size) {
    fail<DamagedFile>("it is damaged or cut short: {} bytes at offset {} lie outside a shard of {}", part.size,
                      part.offset, range.size);
  }
  return {file, memory, {range.offset + part.offset, part.size}};
}

Blob Stored::read() const {
  if (!file) return {memory.bytes.subspan(range.offset, range.size), memory.owner, memory.is_mapped};
  return Blob::make(range.size, [&](MutableBytes into) {
    read_input(*file, range.offset, into);
    return into.size();
  });
}

}  // namespace tstore::formats::zarr
