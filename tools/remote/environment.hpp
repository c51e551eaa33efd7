// Environment variables, copied once, so that a remote keeps its settings and no thread reads them while they change.
#pragma once

#include <initializer_list>
#include <map>
#include <string>

namespace tstore::remote {

struct Environment {
  std::map<std::string, std::string> variables;

  [[nodiscard]] static Environment of_process();
  /// The first of them that is set and not empty, or else an empty string.
  [[nodiscard]] std::string first_of(std::initializer_list<const char*> names) const;
};

}  // namespace tstore::remote
