#include "store/api/error_context.hpp"

#include "mmap/base/fail.hpp"
#include "mmap/base/out_of_memory.hpp"
#include "mmap/base/text.hpp"

namespace tstore {

void with_error_context(std::string_view action, FunctionRef<std::string()> name, FunctionRef<void()> work) {
  try {
    work();
  } catch (Error& error) {
    error.add_context(fmt::format("cannot {} {}", action, quote(name())));
    throw;
  } catch (const std::bad_alloc& error) {
    throw OutOfMemory(fmt::format("cannot {} {}: {}", action, quote(name()), cause_of(error)));
  }
}

}  // namespace tstore
