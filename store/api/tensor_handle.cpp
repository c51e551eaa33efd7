#include "store/api/tensor_handle.hpp"

#include "buffers/codecs/codec.hpp"
#include "mmap/base/text.hpp"

namespace tstore {

TensorHandle::TensorHandle(std::shared_ptr<Scope> scope, State& state, const DescriptorPointer& tensor)
    : scope(std::move(scope)), id(tensor->id), mapped(tensor->mapped()), first_name_(tensor->name) {
  if (!mapped) {
    explain(
        "open", [&] { return tensor->name; }, [&] { find_stored_codec(tensor->codec)->check_type(tensor->dtype); });
  }
  remember(state, tensor);
}

DescriptorPointer TensorHandle::describe(State& state) const {
  if (state.is_committed()) {
    Local& local = local_.get();
    const std::lock_guard guard(local.mutex);
    if (local.seen_at == state.generation()) return local.last_seen;
  }
  DescriptorPointer tensor = state.descriptor(id);
  if (!tensor) fail<NotFound>("it has been deleted");
  remember(state, tensor);
  return tensor;
}

void TensorHandle::remember(State& state, const DescriptorPointer& tensor) const {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  if (!local.hold) local.hold = state.context.hold_on(id);
  if (!tensor->persistent && !state.context.take(*local.hold, true)) {
    fail<NotFound>("{} was not persistent, and its last holder has gone", quote(tensor->name));
  }
  local.last_seen = tensor;
  local.seen_at = state.is_committed() ? std::optional(state.generation()) : std::nullopt;
}

void TensorHandle::explained(std::string_view action, FunctionRef<void()> work) const {
  const auto name = [&] {
    Local& local = local_.get();
    const std::lock_guard guard(local.mutex);
    return local.last_seen ? local.last_seen->name : first_name_;
  };
  explain(action, name, work);
}

void TensorHandle::inspect(std::string_view action, FunctionRef<void(State&, const Descriptor&)> look) const {
  explained(action, [&] { scope->inspect([&](State& state) { look(state, *describe(state)); }); });
}

void TensorHandle::edit(std::string_view action, FunctionRef<void(Draft&, const Descriptor&)> change) const {
  explained(action, [&] { scope->edit([&](Draft& draft) { change(draft, *describe(draft)); }); });
}

}  // namespace tstore
