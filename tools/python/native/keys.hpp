// What Python has between square brackets, as a Selection. Everything here needs the GIL.
#pragma once

#include <tstore/tensor.hpp>

#include "tools/python/native/arrays.hpp"

namespace tstore::python {

/// It keeps alive the arrays that the selection borrows. Raises what NumPy does for an item of the wrong kind.
class Key {
 public:
  Key(nb::handle key, bool outer);

  [[nodiscard]] const Selection& selection() const { return selection_; }
  /// Whether NumPy gives a scalar, rather than an array, for a result of rank 0.
  [[nodiscard]] bool gives_scalar() const;

  /// Throws for the few values that could be broadcast, but that NumPy refuses to assign. Needs no GIL.
  void check_assignable(const Tensor& tensor, const View& value, bool value_was_list) const;

 private:
  [[nodiscard]] Index parse(nb::handle item);
  [[nodiscard]] Index parse_array(nb::handle item);

  std::vector<nb::object> arrays_;
  Selection selection_;
};

}  // namespace tstore::python
