#include "tools/c/boundary.hpp"

#include <pthread.h>

#include <array>
#include <cfenv>
#include <new>
#include <string_view>

#include <tstore/tstore.h>

namespace tstore::c {
namespace {

// Not a string: reporting must work when memory has run out, and in atexit handlers, after a string's destructor.
thread_local std::array<char, 8192> last_message{};

int report(int status, std::string_view message) {
  std::size_t size = std::min(message.size(), last_message.size() - 1);
  const auto splits_character = [&] { return size > 0 && size < message.size() && (message[size] & 0xC0) == 0x80; };
  while (splits_character()) --size;
  last_message[message.copy(last_message.data(), size)] = '\0';
  return status;
}

template <class Kind>
bool is_a(const std::exception& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

int status_of(const std::exception& error) {
  if (is_a<NotFound>(error)) return TSTORE_NOT_FOUND;
  if (is_a<Exists>(error)) return TSTORE_EXISTS;
  if (is_a<ReadOnly>(error)) return TSTORE_READ_ONLY;
  if (is_a<Conflict>(error)) return TSTORE_CONFLICT;
  if (is_a<Busy>(error)) return TSTORE_BUSY;
  if (is_a<Expired>(error)) return TSTORE_EXPIRED;
  if (is_a<Corrupt>(error)) return TSTORE_CORRUPT;
  if (is_a<Unsupported>(error)) return TSTORE_UNSUPPORTED;
  if (is_a<TimedOut>(error)) return TSTORE_TIMEOUT;
  // Each of these comes before its base.
  if (is_a<InvalidIndex>(error)) return TSTORE_INVALID_INDEX;
  if (is_a<InvalidType>(error)) return TSTORE_INVALID_TYPE;
  if (is_a<InvalidArgument>(error)) return TSTORE_INVALID_ARGUMENT;
  if (is_a<NoSpace>(error)) return TSTORE_NO_SPACE;
  if (is_a<IoError>(error) || is_a<std::system_error>(error)) return TSTORE_IO_ERROR;
  return TSTORE_ERROR;
}

/// Simulations often trap on NaN and overflow, or flush tiny numbers to zero. The kernels expect neither, and a thread
/// that a call starts inherits what it finds.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatingPoint() { std::fesetenv(&callers_); }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;

 private:
  std::fenv_t callers_{};
};

/// Cancelling a thread unwinds its stack, which neither a commit under way nor `catch (...)` can allow.
class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &callers_); }
  ~NoCancellation() { pthread_setcancelstate(callers_, nullptr); }
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;

 private:
  int callers_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace

int guarded(FunctionRef<void()> work) noexcept {
  const NoCancellation uninterrupted;
  const DefaultFloatingPoint environment;
  try {
    work();
    return TSTORE_OK;
  } catch (const std::bad_alloc&) {
    return report(TSTORE_NO_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return report(status_of(error), error.what());
  } catch (...) {
    return report(TSTORE_ERROR, "an unknown failure");
  }
}

}  // namespace tstore::c

const char* tstore_last_error() { return tstore::c::last_message.data(); }
