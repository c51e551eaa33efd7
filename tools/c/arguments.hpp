// Checking what C passes. `argument` is the name that the header gives it, for the message.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <string_view>

#include <tstore/view.hpp>

#include "mmap/base/fail.hpp"

namespace tstore::c {

template <class T>
T& required(T* pointer, std::string_view argument) {
  if (pointer == nullptr) fail<InvalidArgument>("the argument '{}' is NULL", argument);
  return *pointer;
}

/// Where a new handle or block goes. Call this before anything else can fail, so that a failure leaves NULL there.
template <class T>
T*& cleared(T** result, std::string_view argument) {
  return required(result, argument) = nullptr;
}

template <class T>
void set_if_wanted(T* result, T value) {
  if (result != nullptr) *result = value;
}

[[nodiscard]] const char* text_from(const char* text, std::string_view argument);
/// A type that an array can have.
[[nodiscard]] DType dtype_from(int dtype, std::string_view argument = "dtype");
/// `ndim` numbers.
[[nodiscard]] Shape shape_from(int ndim, const std::int64_t* values, std::string_view argument);
/// The same, none of them negative.
[[nodiscard]] Shape extents_from(int ndim, const std::int64_t* values, std::string_view argument);
/// The caller's array, read-only unless `data` points to mutable memory.
[[nodiscard]] View array_from(const Shape& shape, int dtype, const std::int64_t* strides, const void* data);
[[nodiscard]] View array_from(const Shape& shape, int dtype, const std::int64_t* strides, void* data);
/// Seconds, cut to a century.
[[nodiscard]] std::chrono::nanoseconds duration_from(double seconds, std::string_view argument);
void check_not_negative(std::int64_t value, std::string_view argument);
void check_flags(int flags, int allowed);

/// Refuses a size below `first_size`, and what a later header has added unless that is all zero.
void check_options_size(const void* options, std::size_t first_size, std::size_t known_size);

/// A struct from any version of the header as this version's. `first_size` is its size in the first release.
template <class Options>
Options options_from(const Options* given, std::size_t first_size) {
  Options options{};
  if (given == nullptr) return options;
  check_options_size(given, first_size, sizeof options);
  std::memcpy(&options, given, std::min(given->size, sizeof options));
  return options;
}

}  // namespace tstore::c
