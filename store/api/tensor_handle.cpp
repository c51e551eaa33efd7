#include "store/api/tensor_handle.hpp"

#include "buffers/codecs/codec.hpp"
#include "mmap/base/text.hpp"

namespace tstore {

TensorHandle::TensorHandle(std::shared_ptr<CatalogImpl> impl, GenerationReader& reader, const DescriptorPointer& tensor)
    : impl(std::move(impl)),
      id(tensor->id),
      mapped(tensor->mapped()),
      is_ragged(tensor->is_ragged()),
      first_name_(tensor->name) {
  if (!mapped) {
    tstore::with_error_context(
        "open", [&] { return tensor->name; }, [&] { find_stored_codec(tensor->codec)->check_type(tensor->dtype); });
  }
  remember(reader, tensor);
}

DescriptorPointer TensorHandle::describe(GenerationReader& reader) const {
  if (reader.is_committed()) {
    Local& local = local_.get();
    const std::lock_guard guard(local.mutex);
    if (local.seen_at == reader.generation()) return local.last_seen;
  }
  DescriptorPointer tensor = reader.descriptor(id);
  if (!tensor) fail<NotFound>("it has been deleted, or replaced by another of its name");
  remember(reader, tensor);
  return tensor;
}

void TensorHandle::remember(GenerationReader& reader, const DescriptorPointer& tensor) const {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  if (!local.hold) local.hold = reader.connection.hold_on(id);
  if (is_ragged && !local.hold_on_values) local.hold_on_values = reader.connection.hold_on(tensor->values);
  if (!tensor->persistent && (!reader.connection.join_holders(*local.hold) ||
                              (is_ragged && !reader.connection.join_holders(*local.hold_on_values)))) {
    fail<NotFound>("{} was not persistent, and its last holder has gone", quote(tensor->name));
  }
  local.last_seen = tensor;
  local.seen_at = reader.is_committed() ? std::optional(reader.generation()) : std::nullopt;
}

void TensorHandle::with_error_context(std::string_view action, FunctionRef<void()> work) const {
  const auto name = [&] {
    Local& local = local_.get();
    const std::lock_guard guard(local.mutex);
    return local.last_seen ? local.last_seen->name : first_name_;
  };
  tstore::with_error_context(action, name, work);
}

void TensorHandle::check_plain() const {
  if (is_ragged)
    with_error_context(
        "use", [] { fail<InvalidType>("this needs elements of one size, and it holds text, bytes or ragged rows"); });
}

void TensorHandle::with_reader(std::string_view action,
                               FunctionRef<void(GenerationReader&, const Descriptor&)> look) const {
  with_error_context(action,
                     [&] { impl->with_reader([&](GenerationReader& reader) { look(reader, *describe(reader)); }); });
}

void TensorHandle::with_draft(std::string_view action, FunctionRef<void(Draft&, const Descriptor&)> change) const {
  with_error_context(action, [&] { impl->with_draft([&](Draft& draft) { change(draft, *describe(draft)); }); });
}

}  // namespace tstore
