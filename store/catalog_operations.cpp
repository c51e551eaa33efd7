// Creating, removing and renaming tensors, and changing attributes.
#include "store/engine/text.hpp"
#include "store/mapped/mapped_file.hpp"
#include "store/operations.hpp"

namespace tstore {
namespace {

void check_reusable(const Descriptor& existing, const Descriptor& wanted) {
  if (existing.dtype != wanted.dtype || !same_rows(existing.shape, wanted.shape)) {
    fail<Exists>("it exists as {} of shape {}, not {} of shape {}", to_string(existing.dtype),
                 to_string(existing.shape), to_string(wanted.dtype), to_string(wanted.shape));
  }
}

}  // namespace

DescriptorPointer create_tensor(Draft& draft, std::string_view name, const CreateOptions& options,
                                FunctionRef<void(const Descriptor&)> fill) {
  if (options.overwrite && options.exist_ok) fail<InvalidArgument>("overwrite and exist_ok contradict each other");
  Descriptor wanted = describe_new(name, options);
  check_attributes(options.attrs);
  DescriptorPointer existing = draft.find(name);
  if (existing && options.exist_ok) {
    check_reusable(*existing, wanted);
    return existing;
  }
  if (existing && !options.overwrite)
    fail<Exists>("a tensor of that name exists; choose another name, or overwrite it");
  if (options.data) {
    static_cast<void>(options.data->broadcast_to(wanted.shape));
    check_cast(*options.data, wanted.dtype);
  }

  TensorEdit& edit = draft.add(std::move(wanted));
  DescriptorPointer tensor = edit.current;
  edit.attrs = options.attrs;
  if (tensor->mapped()) MappedFile(draft.context, *tensor).create();
  if (options.data) {
    write_elements(draft, *tensor, {}, *options.data, Cast::saturate);
  } else if (tensor->mapped() && !tensor->fills_with_zero_bytes()) {
    write_elements(draft, *tensor, {}, tensor->fill_view(), Cast::saturate);
  }
  fill(*tensor);
  if (existing) remove_tensor(draft, *existing);
  draft.bind(name, tensor->id);
  return tensor;
}

void remove_tensor(Draft& draft, const Descriptor& tensor) {
  draft.edit(tensor, Action::remove).chunks.clear();
  draft.bind(tensor.name, store_id);
}

void rename_tensor(Draft& draft, std::string_view from, std::string_view to) {
  check_name(to);
  const DescriptorPointer tensor = draft.require(from);
  if (from == to) return;
  if (draft.find(to)) fail<Exists>("a tensor named {} exists; delete it first", quote(to));
  draft.edit(*tensor, Action::rename).change([&](Descriptor& changed) { changed.name = to; });
  draft.bind(from, store_id);
  draft.bind(to, tensor->id);
}

void update_attributes(Draft& draft, const Descriptor* tensor, const AttributeChanges& changes) {
  const Attributes before = draft.attrs(tensor != nullptr ? tensor->id : store_id);
  Attributes attrs = before;
  for (const auto& [key, value] : changes) {
    if (value) {
      attrs[key] = *value;
    } else {
      attrs.erase(key);
    }
  }
  if (attrs == before) return;
  check_attributes(attrs);
  (tensor != nullptr ? draft.edit(*tensor, Action::attrs).attrs : draft.store_attrs) = std::move(attrs);
}

}  // namespace tstore
