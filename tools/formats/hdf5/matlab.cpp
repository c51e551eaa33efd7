#include "tools/formats/hdf5/matlab.hpp"

#include "tools/formats/base/packed.hpp"
#include "tools/formats/hdf5/attributes.hpp"

namespace tstore::formats::hdf5 {
namespace {

constexpr const char* class_key = "MATLAB_class";
constexpr const char* empty_key = "MATLAB_empty";

/// The type in which the elements would be stored. An empty cell or struct counts as [].
DType type_of_class(std::string_view name) {
  if (name == "single") return DType::float32;
  if (name == "logical") return DType::uint8;
  if (name == "char") return DType::uint16;
  const auto* found = std::ranges::find_if(all_dtypes, [&](DType dtype) { return to_string(dtype) == name; });
  return found == all_dtypes.end() ? DType::float64 : *found;
}

/// Its dataset holds its extents, in MATLAB's order.
void describe_empty(Dataset& dataset, Member& member) {
  const std::int64_t rank = element_count(member.shape);
  if (rank == 0 || std::cmp_greater(rank, max_rank) || member.dtype != DType::uint64) {
    throw Unreadable("it is marked as empty, but does not give its shape");
  }
  WindowBuffer buffer;
  const View stored = dataset.read({Shape::filled(member.shape.size(), 0), member.shape}, buffer);
  const Shape shape(stored.copy(DType::int64, Cast::saturate).to_vector<std::int64_t>());
  if (std::ranges::count(shape, 0) == 0) fail<Unreadable>("it is marked as empty, but has shape {}", to_string(shape));
  const auto classes = Attribute::find(dataset.id(), class_key)->texts();
  member.attrs.erase(empty_key);
  member = {.name = member.name,
            .dtype = type_of_class(classes.empty() ? "" : classes.front()),
            .shape = shape,
            .attrs = member.attrs};
}

}  // namespace

bool is_matlab_array(hid_t file, hid_t dataset) {
  if (check(H5Aexists(dataset, class_key)) == 0) return false;
  // The attribute survives an export to plain HDF5, but the user block with MATLAB's header does not.
  hsize_t user_block = 0;
  check(H5Pget_userblock(Handle(H5Fget_create_plist(file)), &user_block));
  return user_block != 0;
}

void describe_as_in_matlab(Dataset& dataset, Member& member) {
  if (member.attrs.contains("MATLAB_object_decode")) {
    throw Unreadable("it is a MATLAB object, such as a string or datetime, and its numbers only refer to the values");
  }
  if (const auto mark = Attribute::find(dataset.id(), empty_key); mark && mark->numbers() != std::vector{0.0}) {
    return describe_empty(dataset, member);
  }
  member.shape = reversed(member.shape);
  std::ranges::reverse(member.dims);
  member.sweep = {.fortran_order = true, .block = reversed(member.sweep.block)};
}

}  // namespace tstore::formats::hdf5
