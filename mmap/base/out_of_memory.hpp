// A failed allocation that says what failed.
#pragma once

#include <new>
#include <stdexcept>
#include <string>

namespace tstore {

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& message) : message_(message) {}
  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

 private:
  /// Unlike a string, it is copied without allocating.
  std::runtime_error message_;
};

/// The message of any std::bad_alloc, in words.
[[nodiscard]] inline const char* cause_of(const std::bad_alloc& error) {
  return dynamic_cast<const OutOfMemory*>(&error) != nullptr ? error.what() : "there is not enough memory";
}

}  // namespace tstore
