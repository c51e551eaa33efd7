// What stands behind a Tensor.
#pragma once

#include "store/api/catalog_impl.hpp"
#include "store/api/error_context.hpp"

namespace tstore {

/// Refers to a tensor by ID, so it follows a rename. Thread-safe.
class TensorHandle {
 public:
  /// Becomes a holder of a tensor that is not persistent. Throws NotFound if its last holder has just gone.
  TensorHandle(std::shared_ptr<CatalogImpl> impl, GenerationReader& reader, const DescriptorPointer& tensor);

  /// The tensor as `reader` sees it. Throws NotFound.
  [[nodiscard]] DescriptorPointer describe(GenerationReader& reader) const;

  /// These explain their errors with `action`.
  void with_reader(std::string_view action, FunctionRef<void(GenerationReader&, const Descriptor&)> look) const;
  void with_draft(std::string_view action, FunctionRef<void(Draft&, const Descriptor&)> change) const;
  void with_error_context(std::string_view action, FunctionRef<void()> work) const;

  /// Throws InvalidType for a ragged tensor.
  void check_plain() const;

  const std::shared_ptr<CatalogImpl> impl;
  const Id id;
  const bool mapped;
  const bool is_ragged;

 private:
  struct Local {
    std::mutex mutex;
    DescriptorPointer last_seen;
    std::optional<Generation> seen_at;
    std::shared_ptr<Connection::Hold> hold;
    std::shared_ptr<Connection::Hold> hold_on_values;
  };
  void remember(GenerationReader& reader, const DescriptorPointer& tensor) const;

  const std::string first_name_;
  PerProcess<Local> local_;
};

}  // namespace tstore
