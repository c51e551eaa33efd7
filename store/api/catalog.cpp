#include <tstore/catalog.hpp>

#include "store/api/tensor_handle.hpp"
#include "store/operations/catalog.hpp"
#include "store/operations/copy.hpp"

namespace tstore {
namespace {

template <class Look>
auto inspected(Scope& scope, const Look& look) {
  std::optional<std::invoke_result_t<Look, State&>> value;
  scope.inspect([&](State& state) { value.emplace(look(state)); });
  return std::move(*value);
}

void edit_named(Scope& scope, std::string_view action, std::string_view name, FunctionRef<void(Draft&)> change) {
  explain(
      action, [&] { return std::string(name); }, [&] { scope.edit(change); });
}

}  // namespace

Tensor Catalog::tensor(std::string_view name) const {
  return inspected(*scope_, [&](State& state) {
    const DescriptorPointer tensor = state.require(name);
    if (scope_->is_snapshot()) state.check_elements_visible(*tensor, 0);
    return Tensor(std::make_shared<const TensorHandle>(scope_, state, tensor));
  });
}

bool Catalog::contains(std::string_view name) const {
  return inspected(*scope_, [&](State& state) { return state.find(name) != nullptr; });
}

std::vector<std::string> Catalog::keys(std::string_view prefix) const {
  return inspected(*scope_, [&](State& state) { return state.keys(prefix); });
}

std::size_t Catalog::size() const {
  return inspected(*scope_, [](State& state) { return state.count(); });
}

TensorInfo Catalog::info(std::string_view name) const {
  return inspected(*scope_, [&](State& state) {
    const DescriptorPointer tensor = state.require(name);
    state.note_extents(*tensor, all_axes);
    return tensor->info();
  });
}

Attributes Catalog::attrs() const {
  return inspected(*scope_, [](State& state) { return state.attrs(store_id); });
}

std::optional<std::string> Catalog::attr(std::string_view key) const {
  return inspected(*scope_, [&](State& state) { return state.attr(store_id, key); });
}

Generation Catalog::generation() const {
  return inspected(*scope_, [](const State& state) { return state.generation(); });
}

void Catalog::close() const {
  explain(
      "close", [&] { return scope_->opening->path.native(); }, [&] { scope_->close(); });
}

Tensor Editor::create(std::string_view name, const CreateOptions& options) const {
  std::shared_ptr<const TensorHandle> handle;
  edit_named(*scope(), "create", name, [&](Draft& draft) {
    handle = std::make_shared<const TensorHandle>(scope(), draft,
                                                  create_tensor(draft, name, options, [](const Descriptor&) {}));
  });
  return Tensor(std::move(handle));
}

Tensor Editor::copy(const Tensor& source, std::string_view name, const CopyOptions& options) const {
  const TensorHandle& original = *source.handle_;
  std::shared_ptr<const TensorHandle> handle;
  original.explained("copy", [&] {
    edit_named(*scope(), "create", name, [&](Draft& draft) {
      const auto copy_from = [&](State& from) {
        handle = std::make_shared<const TensorHandle>(
            scope(), draft, copy_tensor(draft, from, *original.describe(from), name, options));
      };
      // A write to a source that the copy replaces must be a conflict, or it would be lost.
      const bool same_store = original.scope->opening->format.uuid == scope()->opening->format.uuid;
      const DescriptorPointer replaced = same_store && !original.scope->is_snapshot() ? draft.find(name) : nullptr;
      if (replaced && replaced->id == original.id) {
        draft.reads.tensors[original.id].everything = true;
        if (original.scope == scope()) return copy_from(draft);
      }
      original.scope->inspect_pinned(copy_from);
    });
  });
  return Tensor(std::move(handle));
}

void Editor::rename(std::string_view from, std::string_view to) const {
  edit_named(*scope(), "rename", from, [&](Draft& draft) { rename_tensor(draft, from, to); });
}

void Editor::remove(std::string_view name) const {
  edit_named(*scope(), "delete", name, [&](Draft& draft) { remove_tensor(draft, *draft.require(name)); });
}

void Editor::update_attrs(const AttributeChanges& changes) const {
  edit_named(*scope(), "change the attributes of", scope()->opening->path.native(),
             [&](Draft& draft) { update_attributes(draft, nullptr, changes); });
}

}  // namespace tstore
