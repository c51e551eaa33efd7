// Assigning a file's array to a part of a tensor.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// Tensor::write from a file's only array, or else its array called `name`, in bounded memory. Of the options it uses
/// those that describe the file, and cast, strict, progress and warn. It is one commit; a mapped tensor changes in
/// place, after every value has been checked.
void assign_file(
    const Store& store, const std::string& name, const Selection& selection, const Path& file,
    const ImportOptions& options, FunctionRef<void()> before_writing_in_place = [] {});

}  // namespace tstore::formats
