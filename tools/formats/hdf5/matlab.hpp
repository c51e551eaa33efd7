// How MAT 7.3 lays MATLAB's arrays out as datasets. All of these need a LibraryScope.
#pragma once

#include "tools/formats/hdf5/dataset.hpp"

namespace tstore::formats::hdf5 {

/// Whether the dataset is an array in a MAT file, whose axes are stored in reverse.
[[nodiscard]] bool is_matlab_array(hid_t file, hid_t dataset);
/// Turns the description of such a dataset into that of the array as MATLAB shows it. Throws Unreadable for an object.
void describe_as_in_matlab(Dataset& dataset, Member& member);

}  // namespace tstore::formats::hdf5
