// Showing and changing attributes.
#pragma once

#include "tools/cli/command.hpp"

namespace tstore::cli {

/// No snapshot opens a mapped tensor that is not constant, so as of a tag its attributes are known only if it has not
/// changed since.
[[nodiscard]] std::optional<Attributes> find_attrs(const Arguments& arguments, const Store& store,
                                                   const Snapshot& snapshot, const TensorInfo& tensor);
/// An object with each value as the JSON text that it is, so that no number is rounded.
[[nodiscard]] std::string attrs_json(const Attributes& attrs);
/// For people, such as "0.1 (float32)".
[[nodiscard]] std::string describe_attr(const std::string& json);

}  // namespace tstore::cli
