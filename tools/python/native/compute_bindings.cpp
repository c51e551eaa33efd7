// Reductions, blocks, and Python functions on the library's threads.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>

#include "buffers/view/copy.hpp"
#include "mmap/base/parallel.hpp"
#include "tools/python/native/bindings.hpp"
#include "tools/python/native/keys.hpp"

namespace tstore::python {
namespace {

using namespace nb::literals;

struct ReduceCall {
  ReduceCall(std::string_view name, nb::handle axes, bool skip_nan, double ddof, nb::handle dtype, nb::handle into)
      : options{.axes = shape_from(axes),
                .skip_nan = skip_nan,
                .ddof = ddof,
                .dtype = optional_dtype_from(dtype),
                .into = view_of(into)} {
    constexpr std::array<std::string_view, 8> names{"sum", "mean", "var", "std", "min", "max", "any", "all"};
    reduction = static_cast<Reduction>(std::ranges::find(names, name) - names.begin());
  }

  Reduction reduction;
  ReduceOptions options;
};

/// On a thread of the pool. That keeps its Python state for good, since making one anew costs more than a small block.
class WithGil {
 public:
  WithGil() {
    if (PyGILState_GetThisThreadState() == nullptr) {
      PyGILState_Ensure();
      PyEval_SaveThread();
    }
    gil_.emplace();
  }

 private:
  std::optional<nb::gil_scoped_acquire> gil_;
};

void reduce_tensor(const ReduceCall& call, const Tensor& tensor, nb::handle key_object) {
  const Key key(key_object, false);
  static_cast<void>(without_gil([&] { return tensor.reduce(call.reduction, key.selection(), call.options); }));
}

/// A view that keeps its array, and can be dropped without the GIL.
View kept_view_of(nb::object array) {
  const View view = view_of(array);
  const auto drop = [](PyObject* object) {
    const WithGil gil;
    nb::handle(object).dec_ref();
  };
  return View(View::Memory{.data = view.data(),
                           .dtype = view.dtype(),
                           .shape = view.shape(),
                           .strides = view.strides(),
                           .byte_order = view.byte_order(),
                           .owner = std::shared_ptr<PyObject>(array.release().ptr(), drop)});
}

void reduce_blocks(const ReduceCall& call, nb::handle dtype, nb::handle shape, nb::handle block, nb::handle read_block,
                   unsigned threads) {
  const auto read_box = [&](const Box& box) {
    const WithGil gil;
    return kept_view_of(read_block(to_python(box)));
  };
  const BlockArray array{dtype_from(dtype), shape_from(shape), shape_from(block), read_box, threads};
  static_cast<void>(without_gil([&] { return reduce(call.reduction, array, call.options); }));
}

void call_in_parallel(nb::handle task, std::size_t count, unsigned threads) {
  const WithoutGil released;
  parallel_for(count, threads, [&](std::size_t i) {
    const WithGil gil;
    task(i);
  });
}

nb::object next_block(Blocks& blocks) {
  const auto block = without_gil([&] { return blocks.next(); });
  if (!block) return nb::none();
  return nb::make_tuple(to_python(block->box), to_python(block->elements));
}

}  // namespace

void bind_compute(nb::module_& module) {
  nb::class_<ReduceCall>(module, "Reduction")
      .def(nb::init<std::string_view, nb::handle, bool, double, nb::handle, nb::handle>(), "name"_a, "axes"_a,
           "skip_nan"_a, "ddof"_a, "dtype"_a.none(), "into"_a, nb::keep_alive<1, 7>())
      .def("of_tensor", reduce_tensor)
      .def("of_blocks", reduce_blocks);
  nb::class_<Blocks>(module, "Blocks")
      .def("__init__",
           [](Blocks* blocks, const Tensor& tensor, std::size_t max_bytes) {
             new (blocks) Blocks(without_gil([&] { return tensor.blocks({}, max_bytes); }));
           })
      .def("next", next_block);
  module.def("call_in_parallel", call_in_parallel);
  module.def("check_cast", [](nb::handle elements, nb::handle dtype) {
    without_gil([view = view_of(elements), type = dtype_from(dtype)] { check_cast(view, type); });
  });
  module.def("converted", [](nb::handle elements, nb::handle dtype, bool cast) {
    return to_python(view_of(elements).copy(dtype_from(dtype), cast_from(cast)));
  });
  module.def("available_threads", available_threads);
}

}  // namespace tstore::python
