// What stores, transactions and snapshots have in common: tensors by name.
#pragma once

#include <string_view>

#include <tstore/tensor.hpp>

namespace tstore {

class CatalogImpl;

/// Finding tensors. Names are exact UTF-8 strings of 1 to 400 bytes without control characters, in one flat space.
class Catalog {
 public:
  /// Throws NotFound. A Snapshot throws Unsupported for a mapped tensor that is not constant, unless its tag
  /// has a copy.
  [[nodiscard]] Tensor tensor(std::string_view name) const;
  [[nodiscard]] Tensor operator[](std::string_view name) const { return tensor(name); }
  /// The same tensor of the same store as this object sees it, whatever its name is here. Throws as tensor() does.
  [[nodiscard]] Tensor tensor(const Tensor& other) const;
  [[nodiscard]] bool contains(std::string_view name) const;
  /// The names that start with `prefix`, in byte order.
  [[nodiscard]] std::vector<std::string> keys(std::string_view prefix = {}) const;
  /// How many tensors there are.
  [[nodiscard]] std::size_t size() const;
  /// Describes any tensor without opening it. Throws NotFound.
  [[nodiscard]] TensorInfo info(std::string_view name) const;
  /// The store's own attributes.
  [[nodiscard]] Attributes attrs() const;
  /// One of them, or nothing. A transaction then relies on that one alone.
  [[nodiscard]] std::optional<std::string> attr(std::string_view key) const;
  /// The same as a value, in place of JSON text.
  [[nodiscard]] std::optional<AttributeValue> attr_value(std::string_view key) const;
  /// The newest commit that this object sees.
  [[nodiscard]] Generation generation() const;

  /// Ends this object and its copies, and the Tensors that came from them; a transaction rolls back. Views stay valid.
  /// Calls under way in other threads finish first or throw InvalidArgument. Closing twice is harmless.
  /// A Store first syncs what was written to mapped tensors through it, and throws IoError if that fails.
  void close() const;

 protected:
  explicit Catalog(std::shared_ptr<CatalogImpl> impl) : impl_(std::move(impl)) {}
  [[nodiscard]] const std::shared_ptr<CatalogImpl>& impl() const { return impl_; }

 private:
  std::shared_ptr<CatalogImpl> impl_;
};

/// Changing the set of tensors. On a Store each call is one commit, and throws ReadOnly in Mode::read.
class Editor : public Catalog {
 public:
  /// Throws Exists, InvalidArgument for a bad name or option, or NoSpace if a mapped tensor does not fit the disk.
  Tensor create(std::string_view name, const CreateOptions& options) const;
  /// Copies the elements, fill value, dims and attributes of any tensor of any store, in bounded memory.
  /// Very different chunks, such as time series from maps, take a temporary copy on disk. With the same
  /// type, chunks and codec nothing is decoded, and a constant mapped copy of a constant mapped tensor of this store
  /// shares its file. Throws as create() does.
  Tensor copy(const Tensor& source, std::string_view name, const CopyOptions& options = {}) const;
  /// Throws NotFound, or Exists if `to` is taken.
  void rename(std::string_view from, std::string_view to) const;
  /// Throws NotFound.
  void remove(std::string_view name) const;
  /// These take all tensors whose names start with a prefix, and the store's attributes whose keys do, as those of a
  /// group or a checkpoint. They throw NotFound if there are none, and the first Exists.
  void rename_prefix(std::string_view from, std::string_view to) const;
  void remove_prefix(std::string_view prefix) const;
  /// Changes the store's own attributes. Throws InvalidArgument for a value that is not JSON.
  void update_attrs(const AttributeChanges& changes) const;
  void set_attr(const std::string& key, const AttributeValue& value) const { update_attrs({{key, value.json()}}); }

 protected:
  using Catalog::Catalog;
};

}  // namespace tstore
