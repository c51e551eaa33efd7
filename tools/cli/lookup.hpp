// Finding the store, tag, tensor and slice that a command line names. What is missing is NotFound, with a suggestion.
#pragma once

#include "tools/cli/command.hpp"
#include "tools/cli/interrupt.hpp"
#include "tools/formats/region.hpp"

namespace tstore::cli {

/// `heartbeat` is called often during long calls, and must throw after Ctrl-C.
[[nodiscard]] OpenOptions open_options(const Arguments& arguments, Mode mode,
                                       std::function<void()> heartbeat = check_interrupt);
[[nodiscard]] Store open_store(const Arguments& arguments, Mode mode,
                               std::function<void()> heartbeat = check_interrupt);

void check_tag(const Store& store, const std::string& tag);
void check_tensor(const Arguments& arguments, const Catalog& catalog, const std::string& name);
/// As of --at, or else the newest generation.
[[nodiscard]] Snapshot snapshot_at(const Arguments& arguments, const Store& store);

/// The slice of a tensor that a command reads, as of one generation unless the tensor changes in place.
struct Source {
  explicit Source(const Arguments& arguments);

  /// Visits each element once, in bounded memory. A window is in C order and has the tensor's type.
  void scan(const ProgressCallback& progress, FunctionRef<void(const Box&, const View&)> visit) const;
  /// Its name, shape and dtype, as members of a JSON object.
  [[nodiscard]] std::string json_members() const;

  Store store;
  Tensor tensor;
  TensorInfo info;
  formats::Region region;
};

}  // namespace tstore::cli
