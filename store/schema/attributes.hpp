// Working on a set of attributes.
#pragma once

#include <tstore/options.hpp>

namespace tstore {

[[nodiscard]] std::optional<std::string> value_in(const Attributes& attributes, std::string_view key);
[[nodiscard]] std::size_t size_of(const Attributes& attributes);
void apply_changes(Attributes& attributes, const AttributeChanges& changes);

}  // namespace tstore
