#include <tstore/catalog.hpp>

#include "store/api/tensor_handle.hpp"
#include "store/operations/catalog.hpp"
#include "store/operations/copy.hpp"
#include "store/operations/ragged.hpp"

namespace tstore {
namespace {

template <class Look>
auto read_value(CatalogImpl& impl, const Look& look) {
  std::optional<std::invoke_result_t<Look, GenerationReader&>> value;
  impl.with_reader([&](GenerationReader& reader) { value.emplace(look(reader)); });
  return std::move(*value);
}

void with_named_draft(CatalogImpl& impl, std::string_view action, std::string_view name,
                      FunctionRef<void(Draft&)> change) {
  with_error_context(
      action, [&] { return std::string(name); }, [&] { impl.with_draft(change); });
}

}  // namespace

Tensor Catalog::tensor(std::string_view name) const {
  return read_value(*impl_, [&](GenerationReader& reader) {
    const DescriptorPointer tensor = reader.require(name);
    if (impl_->is_snapshot()) reader.check_elements_visible(*tensor, 0);
    return Tensor(std::make_shared<const TensorHandle>(impl_, reader, tensor));
  });
}

Tensor Catalog::tensor(const Tensor& other) const {
  const bool same_store = other.handle_->impl->parameters->format.uuid == impl_->parameters->format.uuid;
  return read_value(*impl_, [&](GenerationReader& reader) {
    const DescriptorPointer tensor = same_store ? reader.descriptor(other.handle_->id) : nullptr;
    if (!tensor)
      other.handle_->with_error_context("find", [&] {
        fail<NotFound>("it is not in generation {} of '{}'", reader.generation(), impl_->parameters->path.native());
      });
    if (impl_->is_snapshot()) reader.check_elements_visible(*tensor, 0);
    return Tensor(std::make_shared<const TensorHandle>(impl_, reader, tensor));
  });
}

bool Catalog::contains(std::string_view name) const {
  return read_value(*impl_, [&](GenerationReader& reader) { return reader.find(name) != nullptr; });
}

std::vector<std::string> Catalog::keys(std::string_view prefix) const {
  return read_value(*impl_, [&](GenerationReader& reader) { return reader.keys(prefix); });
}

std::size_t Catalog::size() const {
  return read_value(*impl_, [](GenerationReader& reader) { return reader.count(); });
}

TensorInfo Catalog::info(std::string_view name) const {
  return read_value(*impl_, [&](GenerationReader& reader) {
    const DescriptorPointer tensor = reader.require(name);
    reader.note_extents(*tensor, all_axes);
    return info_of(reader, *tensor);
  });
}

Attributes Catalog::attrs() const {
  return read_value(*impl_, [](GenerationReader& reader) { return reader.attrs(store_id); });
}

std::optional<std::string> Catalog::attr(std::string_view key) const {
  return read_value(*impl_, [&](GenerationReader& reader) { return reader.attr(store_id, key); });
}

std::optional<AttributeValue> Catalog::attr_value(std::string_view key) const {
  const auto json = attr(key);
  return json ? std::optional(AttributeValue::of_json(*json)) : std::nullopt;
}

Generation Catalog::generation() const {
  return read_value(*impl_, [](const GenerationReader& reader) { return reader.generation(); });
}

void Catalog::close() const {
  with_error_context(
      "close", [&] { return impl_->parameters->path.native(); }, [&] { impl_->close(); });
}

Tensor Editor::create(std::string_view name, const CreateOptions& options) const {
  std::shared_ptr<const TensorHandle> handle;
  with_named_draft(*impl(), "create", name, [&](Draft& draft) {
    handle = std::make_shared<const TensorHandle>(impl(), draft,
                                                  create_tensor(draft, name, options, [](const Descriptor&) {}));
  });
  return Tensor(std::move(handle));
}

Tensor Editor::copy(const Tensor& source, std::string_view name, const CopyOptions& options) const {
  const TensorHandle& original = *source.handle_;
  std::shared_ptr<const TensorHandle> handle;
  const auto copy_into = [&](Draft& draft) {
    const auto copy_from = [&](GenerationReader& from) {
      handle = std::make_shared<const TensorHandle>(impl(), draft,
                                                    copy_tensor(draft, from, *original.describe(from), name, options));
    };
    // A write to a source that the copy replaces must be a conflict, or it would be lost.
    const bool same_store = original.impl->parameters->format.uuid == impl()->parameters->format.uuid;
    const DescriptorPointer replaced = same_store && !original.impl->is_snapshot() ? draft.find(name) : nullptr;
    if (replaced && replaced->id == original.id) {
      draft.reads.tensors[original.id].everything = true;
      if (original.impl == impl()) return copy_from(draft);
    }
    original.impl->with_pinned_reader(copy_from);
  };
  // The source's turn comes first, since a copy that has lost some races runs under the commit lock.
  original.with_error_context(
      "copy", [&] { original.impl->in_turn([&] { with_named_draft(*impl(), "create", name, copy_into); }); });
  return Tensor(std::move(handle));
}

void Editor::rename(std::string_view from, std::string_view to) const {
  with_named_draft(*impl(), "rename", from, [&](Draft& draft) { rename_tensor(draft, from, to); });
}

void Editor::remove(std::string_view name) const {
  with_named_draft(*impl(), "delete", name, [&](Draft& draft) { remove_tensor(draft, *draft.require(name)); });
}

void Editor::rename_prefix(std::string_view from, std::string_view to) const {
  with_named_draft(*impl(), "rename the prefix", from, [&](Draft& draft) { move_prefix(draft, from, to); });
}

void Editor::remove_prefix(std::string_view prefix) const {
  with_named_draft(*impl(), "delete the prefix", prefix,
                   [&](Draft& draft) { move_prefix(draft, prefix, std::nullopt); });
}

void Editor::update_attrs(const AttributeChanges& changes) const {
  with_named_draft(*impl(), "change the attributes of", impl()->parameters->path.native(),
                   [&](Draft& draft) { update_attributes(draft, nullptr, changes); });
}

}  // namespace tstore
