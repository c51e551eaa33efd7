// The command tail.
#include <fmt/format.h>

#include "mmap/base/fail.hpp"
#include "tools/cli/lookup.hpp"
#include "tools/cli/values.hpp"

namespace tstore::cli {

void run_tail(const Arguments& arguments) {
  const Store store = open_store(arguments, Mode::read);
  if (arguments.follow && store.is_remote())
    fail<Unsupported>("a remote is read as it is now, and cannot be followed; leave out --follow");
  check_tensor(arguments, store, *arguments.name);
  const Tensor tensor = store[*arguments.name];
  const Shape shape = tensor.shape();
  const std::int64_t length = shape.empty() ? 0 : shape[0];
  const DType dtype = tensor.dtype();
  const Notation notation = arguments.json ? Notation::json : Notation::python;
  Follower follower = tensor.follow(std::max<std::int64_t>(length - arguments.rows, 0));
  while (arguments.follow || follower.position() < length) {
    const std::int64_t first = follower.position();
    const auto rows = tensor.is_ragged() ? std::nullopt : follower.next();
    const auto cells = tensor.is_ragged() ? follower.next_cells() : std::nullopt;
    if (!rows && !cells) return;
    for (std::int64_t i = 0; first + i < follower.position() && (arguments.follow || first + i < length); ++i) {
      check_interrupt();
      fmt::print("{}\n",
                 rows ? format_line(rows->take(0, i), notation) : format_row_of_cells(*cells, i, dtype, notation));
    }
    if (std::fflush(stdout) != 0) fail_system(errno, "write", "standard output");
  }
}

}  // namespace tstore::cli
