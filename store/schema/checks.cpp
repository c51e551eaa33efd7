#include "store/schema/checks.hpp"

#include <nlohmann/json.hpp>

#include <tstore/time.hpp>

#include "buffers/codecs/codec.hpp"
#include "mmap/base/text.hpp"
#include "store/plan/chunk_shape.hpp"
#include "store/schema/attributes.hpp"

namespace tstore {
namespace {

constexpr std::size_t max_attribute_bytes = 16 << 20;
// Leaves room to add a chunk's size to any offset without overflow.
constexpr std::int64_t max_tensor_bytes = std::int64_t{1} << 62;

bool is_json(std::string_view text) {
  // The parser would stop at a zero byte and skip a byte-order mark, and neither could be embedded in a document.
  return text.find('\0') == std::string_view::npos && !text.starts_with('\xEF') && nlohmann::json::accept(text);
}

}  // namespace

bool is_valid_name(std::string_view name) {
  return !name.empty() && name.size() <= max_name_bytes && !has_control_character(name) && is_utf8(name);
}

void check_name(std::string_view name) {
  if (is_valid_name(name)) return;
  if (name.empty() || name.size() > max_name_bytes) {
    fail<InvalidArgument>("a name must have 1 to {} bytes, and this one has {}", max_name_bytes, name.size());
  }
  fail<InvalidArgument>("a name must be UTF-8 without control characters, and {} is not", quote(name));
}

void check_shape(const Shape& shape, DType dtype) {
  Shape nonempty = shape;
  std::ranges::replace(nonempty, 0, 1);
  if (byte_count(nonempty, item_size(dtype)) > max_tensor_bytes) {
    fail<InvalidArgument>("shape {} of {} is too large; the limit is 2^62 bytes", to_string(shape), to_string(dtype));
  }
}

void check_dims(const std::vector<std::string>& dims, const Shape& shape) {
  if (!dims.empty() && dims.size() != shape.size()) {
    fail<InvalidArgument>("there are {} dims for the {} axes of shape {}", dims.size(), shape.size(), to_string(shape));
  }
  for (const std::string& dim : dims) {
    if (!dim.empty()) check_name(dim);
  }
}

void check_attribute_bytes(std::size_t bytes) {
  if (bytes > max_attribute_bytes)
    fail<InvalidArgument>("the attributes have {} bytes, and the limit is 16 MiB; store large data as a tensor", bytes);
}

void check_attribute(std::string_view key, std::string_view value) {
  check_attribute_bytes(key.size() + value.size());
  if (!is_utf8(key)) fail<InvalidArgument>("the attribute name {} is not UTF-8", quote(key));
  if (!is_json(value)) fail<InvalidArgument>("the attribute {} is not JSON; text needs quotes around it", quote(key));
}

void check_message(std::string_view message) {
  constexpr std::size_t max_message_bytes = 4096;
  if (message.size() > max_message_bytes)
    fail<InvalidArgument>("a message has at most {} bytes, and this one has {}", max_message_bytes, message.size());
  if (!is_utf8(message)) fail<InvalidArgument>("the message is not UTF-8");
}

void check_attributes(const Attributes& attributes) {
  check_attribute_bytes(size_of(attributes));
  for (const auto& [key, value] : attributes) check_attribute(key, value);
}

bool same_rows(const Shape& a, const Shape& b) {
  return a.size() == b.size() && (a.empty() || std::equal(a.begin() + 1, a.end(), b.begin() + 1));
}

Descriptor describe_new(std::string_view name, const CreateOptions& options) {
  check_name(name);
  if (!options.data && (!options.shape || !options.dtype)) fail<InvalidArgument>("give a shape and a dtype, or data");
  Descriptor tensor{.name = std::string(name),
                    .dtype = options.dtype ? *options.dtype : options.data->dtype(),
                    .storage = options.storage,
                    .shape = options.shape ? *options.shape : options.data->shape(),
                    .dims = options.dims,
                    .persistent = options.persistent,
                    .constant = options.constant};
  check_shape(tensor.shape, tensor.dtype);
  check_dims(tensor.dims, tensor.shape);
  if (options.fill_value) {
    if (options.fill_value->size() != 1)
      fail<InvalidArgument>("the fill value must be one element, not {}", options.fill_value->size());
    View(View::Memory{.data = tensor.fill_value.data(), .dtype = tensor.dtype, .writable = true})
        .assign(*options.fill_value, options.cast);
  } else if (is_time(tensor.dtype)) {
    store_at(tensor.fill_value.data(), not_a_time);
  }
  const auto codec = find_codec(options.codec);
  if (!tensor.mapped()) {
    tensor.chunks =
        choose_chunks(options.chunks, tensor.shape, item_size(tensor.dtype), tensor.dims.empty() ? "" : tensor.dims[0]);
    codec->check_type(tensor.dtype);
    tensor.codec = codec->name();
  } else if (std::holds_alternative<Shape>(options.chunks)) {
    fail<InvalidArgument>("a mapped tensor has no chunks; leave them out, or use chunked storage");
  }
  return tensor;
}

}  // namespace tstore
