#include "tools/python/native/keys.hpp"

#include <tstore/error.hpp>

namespace tstore::python {
namespace {

[[noreturn]] void fail_kind() {
  throw InvalidIndex(
      "only integers, slices (`:`), ellipsis (`...`), None, and integer or boolean arrays are valid indices");
}

/// Beyond 64 bits it is clamped, as Python does.
std::optional<std::int64_t> slice_bound(PyObject* bound) {
  if (bound == Py_None) return std::nullopt;
  const std::int64_t value = PyNumber_AsSsize_t(is_ndarray(bound) ? as_ndarray(bound).ptr() : bound, nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

template <class Item>
std::size_t count_of(const Selection& selection) {
  return std::ranges::count_if(selection.items(), [](const Index& item) { return std::holds_alternative<Item>(item); });
}

}  // namespace

Key::Key(nb::handle key, bool outer) {
  std::vector<Index> items;
  if (PyTuple_Check(key.ptr())) {
    items.reserve(nb::len(key));
    for (const nb::handle item : nb::borrow<nb::tuple>(key)) items.push_back(parse(item));
  } else {
    items.push_back(parse(key));
  }
  selection_ = outer ? Selection::outer(std::move(items)) : Selection(std::move(items));
}

Index Key::parse(nb::handle item) {
  if (PySlice_Check(item.ptr())) {
    const auto* slice = reinterpret_cast<PySliceObject*>(item.ptr());
    return Slice{slice_bound(slice->start), slice_bound(slice->stop), slice_bound(slice->step).value_or(1)};
  }
  if (item.ptr() == Py_Ellipsis) return Ellipsis{};
  if (item.is_none()) return NewAxis{};
  if (PyIndex_Check(item.ptr()) != 0 && !PyBool_Check(item.ptr()) && !is_numpy_bool(item) && !is_ndarray(item)) {
    const std::int64_t position = PyNumber_AsSsize_t(item.ptr(), nullptr);
    if (position != -1 || PyErr_Occurred() == nullptr) return position;
    PyErr_Clear();  // Such as a PyTorch tensor of several indices.
  }
  return parse_array(item);
}

Index Key::parse_array(nb::handle item) {
  nb::object array = as_ndarray(item);
  // NumPy makes float64 of an empty list.
  if (!is_ndarray(item) && nb::cast<std::size_t>(array.attr("size")) == 0) array = array.attr("astype")("int64");
  std::optional<View> view;
  try {
    view = view_of(arrays_.emplace_back(std::move(array)));
  } catch (const InvalidType&) {
    fail_kind();
  }
  const DTypeKind kind = kind_of(view->dtype());
  if (kind == DTypeKind::boolean) return Mask{*view};
  if (kind != DTypeKind::signed_integer && kind != DTypeKind::unsigned_integer) fail_kind();
  if (view->ndim() == 0) return view->copy(DType::int64, Cast::saturate).item<std::int64_t>();
  return Indices(*view);
}

bool Key::gives_scalar() const { return count_of<Ellipsis>(selection_) == 0; }

void Key::check_assignable(const Tensor& tensor, const View& value, bool value_was_list) const {
  const std::vector<Index>& items = selection_.items();
  const std::size_t integers = count_of<std::int64_t>(selection_);
  if (count_of<Indices>(selection_) + count_of<Mask>(selection_) == 0) {
    if (integers < items.size() && !value_was_list) return;
    const std::size_t tensor_rank = tensor.ndim();
    const bool one_element = integers == items.size() && integers == tensor_rank;
    const bool too_deep = value_was_list && value.ndim() + integers > tensor_rank + count_of<NewAxis>(selection_);
    const DTypeKind kind = kind_of(tensor.dtype());
    const bool is_integer = kind == DTypeKind::signed_integer || kind == DTypeKind::unsigned_integer;
    const char* const message = "setting an array element with a sequence";
    // NumPy converts the value as Python's int, complex or bool would, and passes on what they raise.
    if (one_element && (kind == DTypeKind::complex || (is_integer && value_was_list))) throw InvalidType(message);
    if (one_element ? kind != DTypeKind::boolean : too_deep) throw InvalidArgument(message);
  } else if (items.size() == 1 && value.ndim() > 1 && !selection_.is_outer()) {
    const auto* mask = std::get_if<Mask>(items.data());
    if (mask != nullptr && mask->chosen.ndim() == tensor.ndim()) {
      throw InvalidType("assigning through a mask needs a value of 0 or 1 axes, and this has shape " +
                        to_string(value.shape()));
    }
  }
}

}  // namespace tstore::python
