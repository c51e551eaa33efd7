#include "tools/c/arguments.hpp"

#include <utility>

#include <tstore/tstore.h>

namespace tstore::c {
namespace {

static_assert(TSTORE_MAX_NDIM == max_rank);

View borrow_array(const Shape& shape, int dtype, const std::int64_t* strides, const void* data, bool writable) {
  View::Memory memory{.data = data, .dtype = dtype_from(dtype), .shape = shape, .writable = writable};
  if (data == nullptr && element_count(shape) > 0) fail<InvalidArgument>("the argument 'data' is NULL");
  if (strides != nullptr) memory.strides = Shape(std::span(strides, shape.size()));
  return View(memory);
}

}  // namespace

const char* text_from(const char* text, std::string_view argument) { return &required(text, argument); }

DType dtype_from(int dtype, std::string_view argument) {
  if (!std::in_range<std::uint8_t>(dtype) || !is_element_type(static_cast<DType>(dtype)))
    fail<InvalidType>("the argument '{}' is {}, which is no type of numbers or dates", argument, dtype);
  return static_cast<DType>(dtype);
}

Shape shape_from(int ndim, const std::int64_t* values, std::string_view argument) {
  if (ndim < 0 || ndim > TSTORE_MAX_NDIM)
    fail<InvalidArgument>("the argument 'ndim' is {}, and must be from 0 to {}", ndim, max_rank);
  return ndim == 0 ? Shape() : Shape(std::span(&required(values, argument), static_cast<std::size_t>(ndim)));
}

Shape extents_from(int ndim, const std::int64_t* values, std::string_view argument) {
  const Shape extents = shape_from(ndim, values, argument);
  for (const std::int64_t extent : extents) check_not_negative(extent, argument);
  return extents;
}

View array_from(const Shape& shape, int dtype, const std::int64_t* strides, const void* data) {
  return borrow_array(shape, dtype, strides, data, false);
}

View array_from(const Shape& shape, int dtype, const std::int64_t* strides, void* data) {
  return borrow_array(shape, dtype, strides, data, true);
}

std::chrono::nanoseconds duration_from(double seconds, std::string_view argument) {
  if (!(seconds >= 0)) fail<InvalidArgument>("the argument '{}' is {}, which is no time to wait", argument, seconds);
  using Seconds = std::chrono::duration<double>;
  return std::chrono::ceil<std::chrono::nanoseconds>(std::min<Seconds>(Seconds(seconds), std::chrono::years(100)));
}

void check_not_negative(std::int64_t value, std::string_view argument) {
  if (value < 0) fail<InvalidArgument>("the argument '{}' has {}, and cannot be negative", argument, value);
}

void check_flags(int flags, int allowed) {
  if (const auto others = static_cast<unsigned>(flags & ~allowed); others != 0)
    fail<InvalidArgument>("the argument 'flags' has {:#x}, which this call does not take", others);
}

void check_options_size(const void* options, std::size_t first_size, std::size_t known_size) {
  constexpr std::size_t largest_size = 1024;
  const std::size_t size = *static_cast<const std::size_t*>(options);
  if (size < first_size || size > largest_size)
    fail<InvalidArgument>("the argument 'options->size' is {}; set it to the struct's sizeof", size);
  const std::string_view bytes(static_cast<const char*>(options), size);
  if (bytes.find_first_not_of('\0', known_size) != std::string_view::npos)
    fail<Unsupported>("the argument 'options' sets a field that tstore {} lacks", tstore_version());
}

}  // namespace tstore::c
