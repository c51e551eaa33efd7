// HDF5's attributes as JSON, and back. All of these need a LibraryScope.
#pragma once

#include <optional>
#include <string_view>

#include "tools/formats/hdf5/library.hpp"

namespace tstore::formats::hdf5 {

/// The attribute that h5py's `dims[i].label` reads and writes.
inline constexpr const char* labels_attribute = "DIMENSION_LABELS";

/// Whether HDF5, NetCDF or MATLAB keeps an attribute of this name for itself.
[[nodiscard]] bool is_bookkeeping(std::string_view name);
[[nodiscard]] std::vector<std::string> attribute_names(hid_t object);

/// One open attribute. Its readers throw Unreadable for a value of another kind, or past the limit on size.
class Attribute {
 public:
  [[nodiscard]] static std::optional<Attribute> find(hid_t object, const std::string& name);

  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::vector<std::string> texts() const;
  [[nodiscard]] std::vector<double> numbers() const;
  /// For lists of references: the address of the first object in each, or HADDR_UNDEF.
  [[nodiscard]] std::vector<haddr_t> first_references() const;

 private:
  explicit Attribute(Handle attribute);

  Handle attribute_;
  Handle type_;
  Handle space_;
  /// {0} if the attribute has no value.
  Shape shape_;
};

/// An enumeration as an object of names and values. Throws Unreadable.
[[nodiscard]] std::string enum_json(hid_t type);

/// A value that is not bytes, null, or a regular array of texts or elements goes as its JSON text.
void write_json(hid_t object, const std::string& name, const std::string& json);
void write_texts(hid_t object, const std::string& name, const std::vector<std::string>& texts, const Shape& shape);

struct ScaleUse {
  hobj_ref_t dataset;
  int axis;
  int padding = 0;
};
/// The two sides of HDF5's dimension scales.
void write_dimension_list(hid_t dataset, const std::vector<hobj_ref_t>& scales);
void write_scale(hid_t dataset, const std::string& name, const std::vector<ScaleUse>& uses);

}  // namespace tstore::formats::hdf5
