#include "tools/formats/nd4j/layout.hpp"

#include "tools/formats/base/packed.hpp"
#include "tools/formats/nd4j/buffer_reader.hpp"

namespace tstore::formats::nd4j {
namespace {

constexpr std::int64_t entries_for_rank(std::int64_t rank) { return 2 * rank + 4; }

std::vector<std::int64_t> read_entries(BufferReader& info) {
  const bool is_index_type = info.dtype() == DType::int32 || info.dtype() == DType::int64;
  if (!is_index_type || !info.is_raw() || info.count() < entries_for_rank(0)) {
    fail<DamagedFile>("it starts with a buffer of {} {} elements, which is not an array's shape", info.count(),
                      to_string(info.dtype()));
  }
  if (info.count() > entries_for_rank(max_rank)) fail<Unsupported>("it has more than {} axes", max_rank);
  WindowBuffer memory;
  const View entries = memory.take(info.dtype(), {info.count()}, info.byte_order());
  info.read(writable_bytes(entries));
  return entries.to_vector<std::int64_t>();
}

Shape packed_strides(const Shape& shape, bool fortran_order) {
  // ND4J gives its row and column vectors the strides (1, 1).
  if (shape.size() == 2 && (shape[0] == 1 || shape[1] == 1)) return {1, 1};
  return fortran_order ? reversed(c_strides(reversed(shape), 1)) : c_strides(shape, 1);
}

}  // namespace

Layout read_layout(ByteSource& source, std::uint64_t source_size) {
  BufferReader info(source, source_size);
  const std::vector<std::int64_t> entries = read_entries(info);
  const std::int64_t rank = entries.front();
  if (rank < 0 || rank > info.count() || entries_for_rank(rank) != info.count()) {
    fail<DamagedFile>("its shape information has {} entries, which does not fit its rank of {}", info.count(), rank);
  }
  const std::int64_t order = entries.back();
  if (order != 'c' && order != 'f') fail<DamagedFile>("its order is {}, not 99 ('c') or 102 ('f')", order);

  Layout layout{.shape = Shape(std::span(entries).subspan(1, rank)),
                .strides = Shape(std::span(entries).subspan(1 + rank, rank)),
                .fortran_order = order == 'f'};
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (layout.shape[axis] < 0) fail<DamagedFile>("its shape {} has a negative extent", to_string(layout.shape));
    if (layout.shape[axis] == 1) layout.strides[axis] = 0;
  }
  const std::int64_t offset_or_flags = entries[1 + 2 * rank];
  if (info.version() != HeaderVersion::mixed_types) {
    layout.offset = offset_or_flags;
  } else if ((offset_or_flags & sparse_flag) != 0) {
    fail<Unsupported>("it holds a sparse array");
  } else if ((offset_or_flags & empty_flag) != 0 && rank == 0) {
    layout.shape = layout.strides = {0};
  }
  return layout;
}

void check_fits(const Layout& layout, std::int64_t count) {
  const std::uint64_t size = packed_bytes({.dtype = DType::uint8, .shape = layout.shape});
  if (size == 0) return;
  std::int64_t lowest = layout.offset;
  std::int64_t highest = layout.offset;
  bool overflows = false;
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    std::int64_t reach = 0;
    std::int64_t& end = layout.strides[axis] < 0 ? lowest : highest;
    overflows = overflows || __builtin_mul_overflow(layout.shape[axis] - 1, layout.strides[axis], &reach) ||
                __builtin_add_overflow(end, reach, &end);
  }
  if (overflows || lowest < 0 || highest >= count || std::cmp_greater(size, count)) {
    fail<DamagedFile>("shape {} with strides {} and offset {} does not fit the {} elements that it has",
                      to_string(layout.shape), to_string(layout.strides), layout.offset, count);
  }
}

std::string array_header(DType dtype, const Shape& shape, bool fortran_order) {
  const Type& type = *find_type(dtype);
  const auto rank = static_cast<std::int64_t>(shape.size());
  const std::int64_t count = element_count(shape);
  constexpr std::int64_t contiguous_hint = 1;
  WireWriter wire;
  put_header(wire, entries_for_rank(rank), find_type(DType::int64)->name);
  put_big_endian(wire, rank);
  for (const std::int64_t extent : shape) put_big_endian(wire, extent);
  for (const std::int64_t stride : packed_strides(shape, fortran_order)) put_big_endian(wire, stride);
  put_big_endian(wire, count == 0 ? type.flags | empty_flag : type.flags);
  put_big_endian(wire, contiguous_hint);
  put_big_endian<std::int64_t>(wire, fortran_order ? 'f' : 'c');
  put_header(wire, count, type.name);
  return wire.finish();
}

}  // namespace tstore::formats::nd4j
