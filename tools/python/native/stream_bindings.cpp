// Appender and Follower.
#include <nanobind/stl/chrono.h>

#include "tools/python/native/bindings.hpp"
#include "tools/python/native/cells.hpp"

namespace tstore::python {
namespace {

using namespace nb::literals;
using Wait = std::optional<std::chrono::nanoseconds>;

/// Its timer may be waiting for a thread that needs the GIL, so it must end without that.
struct HeldAppender {
  explicit HeldAppender(Appender opened) : appender(std::move(opened)) {}
  HeldAppender(const HeldAppender&) = delete;
  HeldAppender& operator=(const HeldAppender&) = delete;
  ~HeldAppender() {
    without_gil([&] { appender.reset(); });
  }

  std::optional<Appender> appender;
};

}  // namespace

void bind_streams(nb::module_& module) {
  nb::class_<HeldAppender>(module, "Appender")
      .def(
          "__init__",
          [](HeldAppender* self, const Tensor& tensor, Wait flush_every, bool cast) {
            const AppenderOptions options{.flush_every = flush_every, .cast = cast_from(cast)};
            new (self) HeldAppender(without_gil([&] { return tensor.appender(options); }));
          },
          "tensor"_a, "flush_every"_a.none(), "cast"_a)
      .def("append",
           [](const HeldAppender& held, nb::handle row) {
             const View source = view_of(row);
             without_gil([&] { held.appender->append(source); });
           })
      .def("append_cells",
           [](const HeldAppender& held, nb::handle row, nb::handle dtype) {
             const RaggedArray cells = cells_from(row, dtype_from(dtype));
             without_gil([&] { held.appender->append(cells); });
           })
      .def(
          "flush", [](const HeldAppender& held) { held.appender->flush(); }, without_gil_guard)
      .def(
          "close", [](const HeldAppender& held) { held.appender->close(); }, without_gil_guard);
  nb::class_<Follower>(module, "Follower")
      .def(
          "__init__",
          [](Follower* self, const Tensor& tensor, std::int64_t start, Wait timeout) {
            new (self) Follower(without_gil([&] { return tensor.follow(start, timeout); }));
          },
          "tensor"_a, "start"_a, "timeout"_a.none())
      .def("next_cells",
           [](Follower& follower, nb::handle dtype) {
             const auto cells = without_gil([&] { return follower.next_cells(); });
             return cells ? to_python(*cells, dtype_from(dtype)) : nb::none();
           })
      .def("next", [](Follower& follower) {
        const auto rows = without_gil([&] { return follower.next(); });
        return rows ? to_python(*rows) : nb::none();
      });
}

}  // namespace tstore::python
