// The set command.
#include "tools/formats/transfer/assignment.hpp"
#include "mmap/base/fail.hpp"
#include "tools/cli/literals.hpp"
#include "tools/cli/locations.hpp"
#include "tools/cli/lookup.hpp"
#include "tools/cli/progress.hpp"

namespace tstore::cli {

void run_set(const Arguments& arguments) {
  if (!arguments.value && !arguments.file) fail<UsageError>("--value or --from is required");
  if (arguments.file) check_local(*arguments.file, LocalUse::file_to_read);
  ProgressBar bar("set");
  const Store store = open_store(arguments, Mode::read_write, arguments.file ? check_interrupt : bar.heartbeat());
  check_tensor(arguments, store, *arguments.name);
  // Nothing rolls back a write to a mapped tensor, so it is better finished than stopped halfway.
  std::optional<Uninterrupted> finishing;
  if (arguments.file) {
    const ImportOptions options{.format = arguments.format,
                                .dtype = arguments.dtype,
                                .cast = arguments.cast,
                                .shape = arguments.shape,
                                .progress = bar.callback(),
                                .warn = bar.warning_printer(),
                                .csv = arguments.csv,
                                .raw = arguments.raw};
    return formats::assign_file(store, *arguments.name, arguments.slice, *arguments.file, options,
                                [&] { finishing.emplace(); });
  }
  const Tensor tensor = store.tensor(*arguments.name);
  if (tensor.is_ragged())
    return Ragged(tensor).write(arguments.slice, parse_cells(*arguments.value, tensor.info(), arguments.cast));
  const View values = parse_values(*arguments.value, tensor.dtype(), arguments.cast);
  if (tensor.storage() == Storage::mapped) finishing.emplace();
  tensor.write(arguments.slice, values);
  if (finishing) tensor.flush();
}

}  // namespace tstore::cli
