#include "store/operations/reduce.hpp"

#include "mmap/base/parallel.hpp"
#include "store/operations/elements.hpp"
#include "store/reduce/schedule.hpp"
#include "store/reduce/sources.hpp"

namespace tstore {
namespace {

constexpr std::int64_t gathered_elements = 256 << 10;

}  // namespace

View reduce_elements(GenerationReader& reader, const Descriptor& tensor, const Selection& selection,
                     Reduction reduction, const ReduceOptions& options) {
  Resolved resolved = resolve_for_reading(reader, tensor, selection);
  rely_on_elements(reader, tensor, resolved);
  verify_if_whole(reader, tensor, resolved);
  expand_masks(resolved);
  const auto gather = [&](const Box& box) { return read_part(reader, tensor, resolved, box); };
  const auto source =
      resolved.point_sets.empty()
          ? source_in_place(reader, tensor, resolved)
          : source_by_reading(tensor.dtype, BlockGrid(resolved, tensor.chunks, gathered_elements), gather);
  return run_reduction(reduction, *source, options, reader.connection.threads);
}

View reduce(Reduction reduction, const BlockArray& array, const ReduceOptions& options) {
  return run_reduction(reduction, *source_of(array), options, array.threads == 0 ? available_threads() : array.threads);
}

}  // namespace tstore
