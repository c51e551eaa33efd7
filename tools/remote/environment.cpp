#include "tools/remote/environment.hpp"

#include <unistd.h>

#include "tools/remote/url.hpp"

namespace tstore::remote {

Environment Environment::of_process() {
  Environment environment;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    environment.variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::string Environment::first_of(std::initializer_list<const char*> names) const {
  for (const char* name : names) {
    const auto found = variables.find(name);
    if (found != variables.end() && !trimmed(found->second).empty()) return std::string(trimmed(found->second));
  }
  return "";
}

}  // namespace tstore::remote
