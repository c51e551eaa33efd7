// Raw binary: the elements of one array and nothing else. The user says what they are.
#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

bool holds(DType dtype) { return !is_string(dtype); }

/// Replaces a -1 with the extent at which the array takes `size` bytes.
Shape shape_that_fills(const Shape& given, DType dtype, std::uint64_t size) {
  Shape shape = given;
  const auto open_axis = static_cast<std::size_t>(std::ranges::find(given, -1) - given.begin());
  if (open_axis == given.size()) return shape;
  if (std::ranges::count(given, -1) > 1 || std::ranges::count(given, 0) > 0)
    fail<InvalidArgument>("the file's size cannot tell what -1 stands for in shape {}; give a number",
                          to_string(given));
  shape[open_axis] = 1;
  const auto step = static_cast<std::uint64_t>(byte_count(shape, item_size(dtype)));
  if (size % step != 0) {
    fail<InvalidArgument>(
        "{} of shape {} takes a multiple of {} bytes, but the file has {} for its elements; check --dtype, --shape and "
        "--offset",
        to_string(dtype), to_string(given), step, size);
  }
  shape[open_axis] = static_cast<std::int64_t>(size / step);
  return shape;
}

std::unique_ptr<Reader> open(const Path& path, const ImportOptions& options) {
  File file = open_input(path);
  const std::uint64_t size = file.status().size;
  if (!options.dtype || !options.shape) {
    fail<InvalidArgument>(
        "a raw file does not say what its {} bytes hold; give its --dtype and --shape, in which one extent may be -1",
        size);
  }
  const auto& [offset, byte_order, order] = options.raw;
  if (offset > size) fail<InvalidArgument>("the offset is {}, but the file has only {} bytes", offset, size);
  const Member array{.dtype = *options.dtype,
                     .shape = shape_that_fills(*options.shape, *options.dtype, size - offset),
                     .sweep = {.fortran_order = order == Order::fortran}};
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
