// The named parts of an array's metadata.
#pragma once

#include "mmap/base/text.hpp"
#include "tools/formats/zarr/json_fields.hpp"

namespace tstore::formats::zarr {

/// The node is valid, but needs something that we lack.
struct Lacking : Unsupported {
  using Unsupported::Unsupported;
};

[[noreturn]] inline void lack(std::string_view kind, std::string_view name) {
  fail<Lacking>("it needs the {} {}, which tstore lacks", kind, quote(name));
}

/// Null if it is absent.
inline Json field_of(const Json& object, const char* key) {
  return object.is_object() ? object.value(key, Json()) : Json();
}

/// A codec, type, grid or key encoding: a name, or an object with one.
struct Extension {
  Extension(const Json& json, std::string_view what, const char* name_key = "name") {
    const Json found = json.is_string() ? json : field_of(json, name_key);
    if (!found.is_string()) fail<DamagedFile>("its {} is missing, or has no name", what);
    name = found.get<std::string>();
    settings = std::string_view(name_key) == "id" ? json : field_of(json, "configuration");
  }
  Json operator[](const char* key) const { return field_of(settings, key); }

  /// Whether a setting has the second of its two values.
  [[nodiscard]] bool chooses(const char* key, std::string_view usual, std::string_view other) const {
    const Json value = (*this)[key];
    if (value.is_null() || value == usual) return false;
    if (value != other) fail<DamagedFile>("its '{}' must be \"{}\" or \"{}\"", key, usual, other);
    return true;
  }

  std::string name;
  Json settings;
};

}  // namespace tstore::formats::zarr
