// Checking what users give for tensors and attributes.
#pragma once

#include <tstore/checks.hpp>

#include "store/schema/descriptor.hpp"

namespace tstore {

/// These throw InvalidArgument.
void check_dims(const std::vector<std::string>& dims, const Shape& shape);
void check_attribute_bytes(std::size_t bytes);
void check_attribute(std::string_view key, std::string_view value);
void check_message(std::string_view message);
void check_attributes(const Attributes& attributes);

/// Whether two shapes differ at most in their first extent.
[[nodiscard]] bool same_rows(const Shape& a, const Shape& b);

/// A new tensor, still without an ID. Throws InvalidArgument.
[[nodiscard]] Descriptor describe_new(std::string_view name, const CreateOptions& options);

}  // namespace tstore
