// What the parts of the extension module share. The package's public classes wrap the ones bound here.
#pragma once

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <tstore/tstore.hpp>

#include "tools/python/native/arrays.hpp"

namespace tstore::python {

/// Lets other Python threads run. Every call into the library needs one, even a quick one: it may wait for a thread
/// that is inside the library and needs the GIL to look for signals.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_;
};
inline constexpr nb::call_guard<WithoutGil> without_gil_guard;

template <class Work>
auto without_gil(const Work& work) {
  const WithoutGil released;
  return work();
}

/// For OpenOptions::check_interrupt. It runs Python's signal handlers, and throws what they raise.
void check_signals();

[[nodiscard]] inline Cast cast_from(bool saturate) { return saturate ? Cast::saturate : Cast::checked; }

void bind_tensor(nb::module_& module);
void bind_ragged(nb::module_& module);
void bind_compute(nb::module_& module);
void bind_streams(nb::module_& module);
void bind_store(nb::module_& module);
void lend_adapters();

}  // namespace tstore::python
