// Element values by plain arithmetic on long double, which holds every one of them exactly.
#pragma once

#include <complex>
#include <vector>

#include <tstore/dtype.hpp>

namespace tstore::reference {

using Real = long double;
using Value = std::complex<Real>;
using Buffer = std::vector<std::byte>;

[[nodiscard]] Value read(DType dtype, const std::byte* element);
/// Appends a value that the type holds exactly.
void append(Buffer& buffer, DType dtype, Value value);

struct Result {
  Value saturated;
  bool fits;
};
[[nodiscard]] Result cast(Value value, DType dtype);

/// Tells 0 from -0, and takes all NaNs for one.
[[nodiscard]] bool same(Value a, Value b);

/// Reverses the bytes of each number in an element.
void swap_bytes(DType dtype, std::byte* element);

}  // namespace tstore::reference
