#include "store/operations/catalog.hpp"

#include "mmap/base/text.hpp"
#include "store/generations/attributes.hpp"
#include "store/mapped/mapped_file.hpp"
#include "store/operations/elements.hpp"
#include "store/operations/ragged.hpp"
#include "store/schema/attributes.hpp"
#include "store/schema/checks.hpp"
#include "store/schema/ragged_parts.hpp"

namespace tstore {
namespace {

void check_reusable(const TensorInfo& existing, const TensorInfo& wanted) {
  if (existing.dtype != wanted.dtype || !same_rows(existing.shape, wanted.shape)) {
    fail<Exists>("it exists as {} of shape {}, not {} of shape {}", to_string(existing.dtype),
                 to_string(existing.shape), to_string(wanted.dtype), to_string(wanted.shape));
  }
}

void write_first_elements(Draft& draft, const Descriptor& tensor, const CreateOptions& options) {
  if (tensor.mapped()) MappedFile(draft.connection, tensor).create();
  if (options.data) {
    write_elements(draft, tensor, {}, *options.data, Cast::saturate);
  } else if (tensor.mapped() && !tensor.fills_with_zero_bytes()) {
    write_elements(draft, tensor, {}, tensor.fill_view(), Cast::saturate);
  }
}

std::int64_t size_of_entry(const std::string& key, const std::optional<std::string>& value) {
  return value ? std::ssize(key) + std::ssize(*value) : 0;
}

}  // namespace

DescriptorPointer create_tensor(Draft& draft, std::string_view name, const CreateOptions& options,
                                FunctionRef<void(const Descriptor&)> fill, const Descriptor* twin) {
  if (options.overwrite && options.exist_ok) fail<InvalidArgument>("overwrite and exist_ok contradict each other");
  std::optional<RaggedParts> parts;
  if (options.shape && options.dtype && is_ragged(*options.dtype, *options.shape))
    parts = describe_new_ragged(name, options);
  Descriptor wanted = parts ? parts->spans : describe_new(name, options);
  check_attributes(options.attrs);
  DescriptorPointer existing = draft.find(name);
  if (existing && options.exist_ok) {
    check_reusable(info_of(draft, *existing), parts ? ragged_info(wanted, parts->values) : wanted.info());
    return existing;
  }
  if (existing && !options.overwrite)
    fail<Exists>("a tensor of that name exists; choose another name, or overwrite it");
  if (options.data) {
    static_cast<void>(options.data->broadcast_to(wanted.shape));
    if (options.cast == Cast::checked) check_cast(*options.data, wanted.dtype);
  }

  if (parts) wanted.values = draft.add(std::move(parts->values)).current->id;
  DescriptorPointer tensor = draft.add(std::move(wanted)).current;
  if (!options.attrs.empty()) {
    draft.attribute_edits[tensor->id] = {{options.attrs.begin(), options.attrs.end()},
                                         static_cast<std::int64_t>(size_of(options.attrs))};
  }
  if (twin != nullptr &&
      try_link(MappedFile(draft.connection, *twin).path(), MappedFile(draft.connection, *tensor).path())) {
    TensorEdit& edit = draft.edits.at(tensor->id);
    edit.change([&](Descriptor& changed) {
      changed.content_checksum = twin->content_checksum;
      changed.is_sealed = true;
    });
    tensor = edit.current;
  } else {
    write_first_elements(draft, *tensor, options);
    fill(*tensor);
  }
  if (existing) remove_tensor(draft, *existing);
  draft.bind(name, tensor->id);
  return tensor;
}

void remove_tensor(Draft& draft, const Descriptor& tensor) {
  if (const auto values = tensor.is_ragged() ? draft.descriptor(tensor.values) : nullptr)
    draft.edit(*values, Action::remove).chunks.clear();
  draft.edit(tensor, Action::remove).chunks.clear();
  draft.attribute_edits.erase(tensor.id);
  draft.bind(tensor.name, store_id);
}

void rename_tensor(Draft& draft, std::string_view from, std::string_view to) {
  check_name(to);
  const DescriptorPointer tensor = draft.require(from);
  if (from == to) return;
  if (draft.find(to)) fail<Exists>("a tensor named {} exists; delete it first", quote(to));
  if (tensor->is_ragged())
    draft.edit(*values_of(draft, *tensor), Action::rename).change([&](Descriptor& changed) {
      changed.name = values_name(to);
    });
  draft.edit(*tensor, Action::rename).change([&](Descriptor& changed) { changed.name = to; });
  draft.bind(from, store_id);
  draft.bind(to, tensor->id);
}

void rename_axes(Draft& draft, const Descriptor& tensor, const std::vector<std::string>& dims) {
  const TensorInfo info = info_of(draft, tensor);
  check_dims(dims, info.shape);
  // Leaving them as they are is right only while nobody else changes them.
  if (dims == info.dims) return draft.note_extents(tensor, 0);
  const auto set = [&](const Descriptor& part, const std::vector<std::string>& names) {
    draft.edit(part, Action::dims).change([&](Descriptor& changed) { changed.dims = names; });
  };
  if (!tensor.is_ragged()) return set(tensor, dims);
  const auto [of_spans, of_values] = dims_of_parts(dims, tensor.shape.size() - 1);
  set(*values_of(draft, tensor), of_values);
  set(tensor, of_spans);
}

void move_prefix(Draft& draft, std::string_view from, std::optional<std::string_view> to) {
  if (from.empty() && !to) fail<InvalidArgument>("the prefix is empty, and so would take everything");
  std::vector<std::string> names = draft.keys(from);
  const auto moved = [&](const std::string& name) { return std::string(*to) + name.substr(from.size()); };
  // Only those under the prefix are relied on, so that others can be set meanwhile.
  AttributeChanges changes;
  Attributes taken;
  for (const auto& [key, value] : draft.peek_attrs(store_id)) {
    if (key.starts_with(from) && draft.attr(store_id, key)) changes[taken.emplace(key, value).first->first];
  }
  if (names.empty() && taken.empty()) fail<NotFound>("no tensor's name starts so");
  if (!to) {
    for (const std::string& name : names) remove_tensor(draft, *draft.require(name));
    return update_attributes(draft, nullptr, changes);
  }

  for (const auto& [key, value] : taken) {
    if (!taken.contains(moved(key)) && draft.attr(store_id, moved(key)).value_or(value) != value)
      fail<Exists>("the store has another attribute {}; delete it first", quote(moved(key)));
    changes[moved(key)] = value;
  }
  for (const std::string& name : names) {
    check_name(moved(name));
    if (!moved(name).starts_with(from) && draft.find(moved(name)))
      fail<Exists>("a tensor named {} exists; delete it first", quote(moved(name)));
  }
  update_attributes(draft, nullptr, changes);
  // Where one prefix starts with the other, a name must be given up before it is taken.
  std::ranges::stable_sort(names, {}, &std::string::size);
  if (to->size() > from.size()) std::ranges::reverse(names);
  for (const std::string& name : names) rename_tensor(draft, name, moved(name));
}

void update_attributes(Draft& draft, const Descriptor* tensor, const AttributeChanges& changes) {
  const Id owner = tensor != nullptr ? tensor->id : store_id;
  AttributeEdit added;
  for (const auto& [key, value] : changes) {
    const auto before = draft.peek_attr(owner, key);
    if (value == before) {
      static_cast<void>(draft.attr(owner, key));  // Leaving it out is right only while nobody else changes it.
      continue;
    }
    if (value) check_attribute(key, *value);
    added.changes.emplace(key, value);
    added.growth += size_of_entry(key, value) - size_of_entry(key, before);
  }
  if (added.changes.empty()) return;
  if (const auto earlier = draft.attribute_edits.find(owner); earlier != draft.attribute_edits.end())
    added.growth += earlier->second.growth;
  const auto committed = cached_attrs(draft.connection, owner, draft.generation());
  check_attribute_bytes(std::max<std::int64_t>(static_cast<std::int64_t>(committed->bytes) + added.growth, 0));

  if (tensor != nullptr) draft.edit(*tensor, Action::attrs);
  AttributeEdit& edit = draft.attribute_edits[owner];
  edit.growth = added.growth;
  for (auto& [key, value] : added.changes) edit.changes[key] = std::move(value);
}

}  // namespace tstore
