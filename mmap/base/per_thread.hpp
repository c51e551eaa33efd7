// Working memory that belongs to a thread.
#pragma once

#include <memory>
#include <new>

namespace tstore {

/// The calling thread's T, made on first use and freed when the thread ends. A destructor that runs later still, such
/// as a static object's, gets one of its own, where a plain thread_local would hand it freed memory.
template <class T>
[[nodiscard]] std::shared_ptr<T> per_thread() {
  static constinit thread_local bool freed = false;
  struct Owner {
    ~Owner() { freed = true; }
    std::shared_ptr<T> instance{new T};
  };
  if (freed) return std::shared_ptr<T>(new T);
  static thread_local const Owner owner;
  return owner.instance;
}

/// Passes on what a C library has allocated, or throws std::bad_alloc.
template <class Context>
Context* allocated(Context* context) {
  if (context == nullptr) throw std::bad_alloc();
  return context;
}

}  // namespace tstore
