// Creating, removing and renaming tensors, and changing attributes. Each checks its arguments before it changes
// anything.
#pragma once

#include "store/commit/draft.hpp"

namespace tstore {

/// Checks the options, adds the tensor, lets `fill` write to it, and only then gives it its name. So `fill` can read
/// the tensor that it replaces. A `twin` is a mapped tensor of this store that has its checksum, and the elements that
/// the new constant one is to have. They share its file if that can be, and `fill` is then not called.
DescriptorPointer create_tensor(Draft& draft, std::string_view name, const CreateOptions& options,
                                FunctionRef<void(const Descriptor&)> fill, const Descriptor* twin = nullptr);
void remove_tensor(Draft& draft, const Descriptor& tensor);
void rename_tensor(Draft& draft, std::string_view from, std::string_view to);
void rename_axes(Draft& draft, const Descriptor& tensor, const std::vector<std::string>& dims);
/// With no `to`, it removes them.
void move_prefix(Draft& draft, std::string_view from, std::optional<std::string_view> to);

/// With no tensor, the store's own.
void update_attributes(Draft& draft, const Descriptor* tensor, const AttributeChanges& changes);

}  // namespace tstore
