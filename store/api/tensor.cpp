#include <tstore/tensor.hpp>

#include "store/api/appender.hpp"
#include "store/api/tensor_handle.hpp"
#include "store/mapped/mapped_file.hpp"
#include "store/operations/catalog.hpp"
#include "store/operations/elements.hpp"
#include "store/operations/ragged.hpp"
#include "store/operations/reduce.hpp"
#include "store/runtime/overlap.hpp"

namespace tstore {
namespace {

/// `get` takes the descriptor. In a transaction, the caller then relies on the extents of `axes`.
template <class Get>
auto property(const TensorHandle& handle, const Get& get, std::uint32_t axes = 0) {
  std::optional<std::decay_t<std::invoke_result_t<Get, const Descriptor&>>> value;
  handle.with_reader("describe", [&](GenerationReader& reader, const Descriptor& tensor) {
    if (axes != 0) reader.note_extents(tensor, axes);
    value = std::invoke(get, tensor);
  });
  return std::move(*value);
}

TensorInfo info_relying_on(const TensorHandle& handle, std::uint32_t axes) {
  TensorInfo info;
  handle.with_reader("describe", [&](GenerationReader& reader, const Descriptor& tensor) {
    if (axes != 0) reader.note_extents(tensor, axes);
    info = info_of(reader, tensor);
  });
  return info;
}

View view_of(const TensorHandle& handle, Mapping::Access access) {
  std::optional<View> view;
  handle.with_reader("view", [&](GenerationReader& reader, const Descriptor& tensor) {
    if (!tensor.mapped()) fail<Unsupported>("it is chunked; read it, or copy it to mapped storage");
    if (access == Mapping::Access::write) {
      static_cast<void>(handle.impl->writes_directly());
      check_changeable(tensor);
    }
    reader.check_elements_visible(tensor, 0);
    view = MappedFile(reader.connection, tensor).view(access);
  });
  return std::move(*view);
}

}  // namespace

TensorInfo Tensor::info() const { return info_relying_on(*handle_, all_axes); }
std::string Tensor::name() const { return property(*handle_, &Descriptor::name); }
bool Tensor::is_ragged() const { return handle_->is_ragged; }
DType Tensor::dtype() const { return property(*handle_, is_ragged() ? &Descriptor::cell_type : &Descriptor::dtype); }
Shape Tensor::shape() const { return is_ragged() ? info().shape : property(*handle_, &Descriptor::shape, all_axes); }
std::size_t Tensor::ndim() const {
  return (is_ragged() ? info_relying_on(*handle_, 0).shape : property(*handle_, &Descriptor::shape)).size();
}
Storage Tensor::storage() const { return property(*handle_, &Descriptor::storage); }
Shape Tensor::chunks() const { return info_relying_on(*handle_, 0).chunks; }
std::string Tensor::codec() const { return info_relying_on(*handle_, 0).codec; }
View Tensor::fill_value() const { return info_relying_on(*handle_, 0).fill_value; }

std::vector<std::string> Tensor::dims() const {
  std::vector<std::string> dims;
  handle_->with_reader("describe", [&](GenerationReader& reader, const Descriptor& tensor) {
    reader.note_extents(tensor, 0);  // A transaction relies on the dims of each tensor that it has noted.
    dims = info_of(reader, tensor).dims;
  });
  return dims;
}

void Tensor::set_dims(const std::vector<std::string>& dims) const {
  handle_->with_draft("change the dims of",
                      [&](Draft& draft, const Descriptor& tensor) { rename_axes(draft, tensor, dims); });
}

Attributes Tensor::attrs() const {
  Attributes attrs;
  handle_->with_reader("read the attributes of",
                       [&](GenerationReader& reader, const Descriptor& tensor) { attrs = reader.attrs(tensor.id); });
  return attrs;
}

std::optional<std::string> Tensor::attr(std::string_view key) const {
  std::optional<std::string> value;
  handle_->with_reader("read the attributes of", [&](GenerationReader& reader, const Descriptor& tensor) {
    value = reader.attr(tensor.id, key);
  });
  return value;
}

std::optional<AttributeValue> Tensor::attr_value(std::string_view key) const {
  const auto json = attr(key);
  return json ? std::optional(AttributeValue::of_json(*json)) : std::nullopt;
}

void Tensor::update_attrs(const AttributeChanges& changes) const {
  handle_->with_draft("change the attributes of",
                      [&](Draft& draft, const Descriptor& tensor) { update_attributes(draft, &tensor, changes); });
}

View Tensor::read(const Selection& selection, const ReadOptions& options) const {
  handle_->check_plain();
  std::optional<View> result;
  handle_->with_reader("read", [&](GenerationReader& reader, const Descriptor& tensor) {
    result = read_new(reader, tensor, selection, options);
  });
  return std::move(*result);
}

void Tensor::read_into(const Selection& selection, const View& destination, Cast cast) const {
  handle_->check_plain();
  const auto read = [&](GenerationReader& reader) {
    read_elements(reader, *handle_->describe(reader), selection, cast, [&](const Shape& shape) {
      if (shape != destination.shape()) {
        fail<InvalidArgument>("the selection has shape {}, but the destination has {}", to_string(shape),
                              to_string(destination.shape()));
      }
      if (!destination.writable()) fail<ReadOnly>("the destination is read-only");
      return destination;
    });
  };
  // A read that overwrites its own indices cannot start again.
  const bool repeatable = !indices_overlap(selection, extent_of(destination));
  handle_->with_error_context(
      "read", [&] { repeatable ? handle_->impl->with_reader(read) : handle_->impl->with_pinned_reader(read); });
}

View Tensor::reduce(Reduction reduction, const Selection& selection, const ReduceOptions& options) const {
  handle_->check_plain();
  std::optional<View> result;
  handle_->with_error_context("reduce", [&] {
    handle_->impl->with_pinned_reader([&](GenerationReader& reader) {
      result = reduce_elements(reader, *handle_->describe(reader), selection, reduction, options);
    });
  });
  return std::move(*result);
}

bool Tensor::equals(const View& elements) const {
  bool equal = false;
  handle_->with_reader("read", [&](GenerationReader& reader, const Descriptor& tensor) {
    equal = !tensor.is_ragged() && has_elements(reader, tensor, elements);
  });
  return equal;
}

void Tensor::rely_on(const Selection& selection) const {
  handle_->check_plain();
  handle_->with_reader("read", [&](GenerationReader& reader, const Descriptor& tensor) {
    rely_on_elements(reader, tensor, resolve_for_reading(reader, tensor, selection));
  });
}

bool Tensor::is_same(const Tensor& other) const {
  // A folder that was copied keeps its ID.
  return handle_->id == other.handle_->id && handle_->impl->parameters->path == other.handle_->impl->parameters->path &&
         handle_->impl->parameters->format.uuid == other.handle_->impl->parameters->format.uuid;
}

void Tensor::for_each_written(const std::function<void(const Box&)>& visit) const {
  handle_->check_plain();
  handle_->with_error_context("read", [&] {
    handle_->impl->with_pinned_reader(
        [&](GenerationReader& reader) { for_each_written_box(reader, *handle_->describe(reader), visit); });
  });
}

void Tensor::verify_checksum() const {
  if (handle_->mapped)
    handle_->with_reader(
        "read", [](GenerationReader& reader, const Descriptor& tensor) { verify_if_checksummed(reader, tensor); });
}

void Tensor::write(const Selection& selection, const View& source, const WriteOptions& options) const {
  handle_->check_plain();
  bool done = false;
  if (handle_->mapped) {
    handle_->with_reader("write to", [&](GenerationReader& reader, const Descriptor& tensor) {
      done = handle_->impl->writes_directly();
      if (done) write_in_place(reader.connection, tensor, selection, source, options.cast);
    });
  }
  if (done) return;
  handle_->with_draft("write to", [&](Draft& draft, const Descriptor& tensor) {
    write_elements(draft, tensor, selection, source, options.cast, options.skip_equal);
  });
}

std::int64_t Tensor::append(const View& rows, Cast cast) const {
  handle_->check_plain();
  std::int64_t first = 0;
  handle_->with_draft("append to",
                      [&](Draft& draft, const Descriptor& tensor) { first = append_rows(draft, tensor, rows, cast); });
  return first;
}

Appender Tensor::appender(const AppenderOptions& options) const { return Appender(RowBuffer::open(handle_, options)); }

Follower Tensor::follow(std::int64_t start, std::optional<std::chrono::nanoseconds> timeout) const {
  return {handle_, start, timeout};
}

void Tensor::resize(const Shape& shape) const {
  handle_->with_draft("resize", [&](Draft& draft, const Descriptor& tensor) {
    tensor.is_ragged() ? resize_cells(draft, tensor, shape) : resize_tensor(draft, tensor, shape);
  });
}

View Tensor::view(Access access) const {
  return view_of(*handle_, access == Access::write ? Mapping::Access::write : Mapping::Access::read);
}

View Tensor::private_view() const { return view_of(*handle_, Mapping::Access::copy_on_write); }

void Tensor::flush() const {
  handle_->with_draft("flush", [](Draft& draft, const Descriptor& tensor) {
    if (!tensor.versioned()) draft.edit(tensor, Action::flush);
  });
}

void Tensor::freeze() const {
  handle_->with_draft("freeze", [](Draft& draft, const Descriptor& tensor) {
    freeze_tensor(draft, tensor);
    if (tensor.is_ragged()) freeze_tensor(draft, *values_of(draft, tensor));
  });
}

void Tensor::set_persistent(bool persistent) const {
  handle_->with_draft("change the persistence of", [&](Draft& draft, const Descriptor& tensor) {
    if (tensor.persistent == persistent) return;
    const auto change = [&](const Descriptor& part) {
      if (!persistent) draft.connection.become_holder(*draft.connection.hold_on(part.id));
      draft.edit(part, Action::persist).change([&](Descriptor& changed) { changed.persistent = persistent; });
    };
    if (tensor.is_ragged()) change(*values_of(draft, tensor));
    change(tensor);
  });
}

}  // namespace tstore
