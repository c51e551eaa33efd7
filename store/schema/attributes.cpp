#include "store/schema/attributes.hpp"

namespace tstore {

std::optional<std::string> value_in(const Attributes& attributes, std::string_view key) {
  const auto found = attributes.find(std::string(key));
  return found == attributes.end() ? std::nullopt : std::optional(found->second);
}

std::size_t size_of(const Attributes& attributes) {
  std::size_t bytes = 0;
  for (const auto& [key, value] : attributes) bytes += key.size() + value.size();
  return bytes;
}

void apply_changes(Attributes& attributes, const AttributeChanges& changes) {
  for (const auto& [key, value] : changes) {
    if (value) {
      attributes[key] = *value;
    } else {
      attributes.erase(key);
    }
  }
}

}  // namespace tstore
