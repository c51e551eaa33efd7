// The attributes of stores and tensors.
#include "mmap/base/text.hpp"
#include "tools/c/arguments.hpp"
#include "tools/c/boundary.hpp"
#include "tools/c/handles.hpp"
#include "tools/c/results.hpp"

using namespace tstore;
using namespace tstore::c;

namespace {

std::string owner_called(const char* name) { return name == nullptr ? "the store" : quote(name); }

AttributeValue find_attribute(tstore_store* store, const char* name, const char* key) {
  const Catalog& catalog = catalog_of(store);
  const std::string_view wanted = text_from(key, "key");
  auto value = name == nullptr ? catalog.attr_value(wanted) : catalog.tensor(name).attr_value(wanted);
  if (!value) fail<NotFound>("{} has no attribute {}", owner_called(name), quote(wanted));
  return std::move(*value);
}

/// `parse` gives nothing unless the value is of that `kind`.
template <class T>
T attribute_as(tstore_store* store, const char* name, const char* key,
               std::optional<T> (AttributeValue::*parse)() const, std::string_view kind) {
  const AttributeValue value = find_attribute(store, name, key);
  std::optional<T> parsed = (value.*parse)();
  if (!parsed) {
    fail<InvalidType>("the attribute {} of {} is not {}, but {}", quote(key), owner_called(name), kind,
                      quote(value.json()));
  }
  return std::move(*parsed);
}

void change_attribute(tstore_store* store, const char* name, const char* key, std::optional<std::string> json) {
  const Editor& editor = editor_of(store);
  const AttributeChanges changes{{text_from(key, "key"), std::move(json)}};
  name == nullptr ? editor.update_attrs(changes) : editor.tensor(name).update_attrs(changes);
}

}  // namespace

int tstore_attr_keys(tstore_store* store, const char* name, char*** keys) {
  return guarded([&] {
    auto& result = cleared(keys, "keys");
    result = new_keys(name == nullptr ? catalog_of(store).attrs() : catalog_of(store).tensor(name).attrs());
  });
}

int tstore_attr_json(tstore_store* store, const char* name, const char* key, char** json) {
  return guarded([&] {
    auto& result = cleared(json, "json");
    result = new_text(find_attribute(store, name, key).json());
  });
}

int tstore_attr_text(tstore_store* store, const char* name, const char* key, char** text) {
  return guarded([&] {
    auto& result = cleared(text, "text");
    result = new_text(attribute_as(store, name, key, &AttributeValue::text, "text"));
  });
}

int tstore_attr_size(tstore_store* store, const char* name, const char* key, int64_t* size) {
  return guarded(
      [&] { required(size, "size") = attribute_as(store, name, key, &AttributeValue::elements, "numbers").size(); });
}

int tstore_attr_numbers(tstore_store* store, const char* name, const char* key, int ndim, const int64_t* shape,
                        int dtype, const int64_t* strides, void* data) {
  return guarded([&] {
    const View array = array_from(extents_from(ndim, shape, "shape"), dtype, strides, data);
    const View numbers = attribute_as(store, name, key, &AttributeValue::elements, "numbers");
    if (ndim > 1 ? array.shape() != numbers.shape() : array.size() != numbers.size()) {
      fail<InvalidArgument>("the argument 'shape' is {}, but the attribute {} of {} has shape {}",
                            to_string(array.shape()), quote(key), owner_called(name), to_string(numbers.shape()));
    }
    array.assign(numbers.reshape(array.shape()));
  });
}

int tstore_set_attr_json(tstore_store* store, const char* name, const char* key, const char* json) {
  return guarded([&] { change_attribute(store, name, key, text_from(json, "json")); });
}

int tstore_set_attr_text(tstore_store* store, const char* name, const char* key, const char* text) {
  return guarded([&] { change_attribute(store, name, key, AttributeValue(text_from(text, "text")).json()); });
}

int tstore_set_attr_numbers(tstore_store* store, const char* name, const char* key, int ndim, const int64_t* shape,
                            int dtype, const int64_t* strides, const void* data) {
  return guarded([&] {
    const AttributeValue value(array_from(extents_from(ndim, shape, "shape"), dtype, strides, data));
    change_attribute(store, name, key, value.json());
  });
}

int tstore_remove_attr(tstore_store* store, const char* name, const char* key) {
  return guarded([&] { change_attribute(store, name, key, std::nullopt); });
}
