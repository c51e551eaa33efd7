// Raw binary: the elements of one array and nothing else. The user says what they are.
#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

bool holds(DType dtype) { return !is_string(dtype); }

std::unique_ptr<Reader> open(const Path& path, const ImportOptions& options) {
  File file = open_input(path);
  const std::uint64_t size = file.status().size;
  if (!options.dtype || !options.shape) {
    fail<InvalidArgument>("a raw file does not say what its {} bytes hold; give its --dtype and --shape", size);
  }
  const auto& [offset, byte_order, order] = options.raw;
  if (offset > size) fail<InvalidArgument>("the offset is {}, but the file has only {} bytes", offset, size);
  const Member array{
      .dtype = *options.dtype, .shape = *options.shape, .sweep = {.fortran_order = order == Order::fortran}};
  const std::int64_t needed = byte_count(array.shape, item_size(array.dtype));
  if (std::cmp_not_equal(needed, size - offset)) {
    fail<InvalidArgument>("{} of shape {} takes {} bytes, but the file has {}{}; check --dtype, --shape and --offset",
                          to_string(array.dtype), to_string(array.shape), needed, size - offset,
                          offset == 0 ? "" : fmt::format(" after the offset of {}", offset));
  }
  return packed_reader(std::move(file), {.members = {array}}, {offset}, byte_order);
}

std::unique_ptr<Writer> create(const Path& path, const Contents& contents) {
  return packed_writer(path, "", contents, {0});
}

std::unique_ptr<Writer> stream(StreamSink sink, const Contents& /*contents*/) {
  return packed_stream(std::move(sink), "");
}

}  // namespace

const Format& raw_format() {
  static const Format format{.name = "raw",
                             .extensions = {".raw"},
                             .single_array = true,
                             .holds = holds,
                             .open = open,
                             .create = create,
                             .stream = stream};
  return format;
}

}  // namespace tstore::formats
