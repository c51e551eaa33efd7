#include "tools/formats/transfer/exported.hpp"

#include <numeric>

#include "mmap/base/text.hpp"
#include "tools/formats/base/cell_windows.hpp"
#include "tools/formats/base/columns.hpp"
#include "tools/formats/base/fields.hpp"
#include "tools/formats/transfer/conversion.hpp"
#include "tools/formats/transfer/slicing.hpp"

namespace tstore::formats {
namespace {

constexpr std::int64_t max_table_rows = 1 << 20;

Field padded_field(const Exported& source) {
  const bool is_text = source.member.dtype == DType::text;
  std::size_t longest = 1;
  for_each_cell_window(Ragged(source.tensor), source.region, [&](const Box&, const RaggedArray& cells) {
    for (std::int64_t i = 0; i < cells.size(); ++i) {
      const std::string_view text = cells.text(i).value_or("");
      const auto starts_character = [&](char byte) { return !is_text || (byte & 0xC0) != 0x80; };
      longest = std::max<std::size_t>(longest, std::ranges::count_if(text, starts_character));
    }
  });
  return {.dtype = source.member.dtype,
          .layout = is_text ? Field::Layout::utf32 : Field::Layout::zero_padded,
          .size = longest * (is_text ? sizeof(char32_t) : 1)};
}

void describe_cells(Exported& source, const TensorInfo& info, const Format& format, Cast cast) {
  Member& member = source.member;
  if (!is_string(info.dtype) && !format.holds_ragged)
    fail<InvalidType>("{} has no ragged rows for '{}'; leave it out, or use Parquet, Arrow or HDF5", format.name,
                      info.name);
  if (info.dtype == DType::bytes && member.dtype == DType::text)
    fail<InvalidType>("the bytes of '{}' do not convert to text", info.name);
  const CellSizes sizes = measure_cells(Ragged(source.tensor), source.region);
  if (sizes.missing > 0 && !format.holds_missing && cast == Cast::checked) {
    fail<InvalidArgument>(
        "'{}' has {} missing value{}, which {} cannot mark; use Parquet or Arrow, or --cast to write them as empty",
        info.name, sizes.missing, sizes.missing == 1 ? "" : "s", format.name);
  }
  source.bytes = sizes.values * sizes.value_bytes;
  member.cell_bytes =
      static_cast<std::int64_t>(source.bytes) / std::max<std::int64_t>(element_count(member.shape), 1) + 16;
  const std::size_t outer_rank = outer_shape(info.shape).size();
  if (member.dims.size() == member.shape.size() && !info.dims.empty())
    member.dims.insert(member.dims.end(), info.dims.begin() + static_cast<std::ptrdiff_t>(outer_rank), info.dims.end());
  for (const std::int64_t extent : std::span(info.shape).subspan(outer_rank)) member.shape.push_back(extent);
  if (!format.pads_strings && !(format.pads_bytes && member.dtype == DType::bytes)) return;
  member.fields = {padded_field(source)};
  member.dtype = DType::uint8;
  member.cell_bytes = static_cast<std::int64_t>(member.fields[0].size);
}

void check_values(const Exported& source, const Member& stored, DType dtype) {
  constexpr std::int64_t limit = 1 << 20;
  WindowBuffer buffer;
  source.region.for_each_window({}, limit, [&](const Box& box) {
    const View window = buffer.take(stored.dtype, box.shape);
    source.tensor.read_into(source.region.select(box), window);
    check_unchanged_in(stored, dtype, window);
  });
}

class MemberWriter {
 public:
  MemberWriter(Writer& writer, Cast cast, Meter& meter) : writer_(writer), cast_(cast), meter_(meter) {}

  void write_all(Exported source, std::size_t index) {
    const Member& member = source.member;
    const std::int64_t limit = std::max<std::int64_t>(window_bytes / member.element_bytes(), 1);
    const Sweep sweep = writer_.sweep(index);
    if (source.tensor.is_ragged() && member.fields.empty() && sweep.block.empty()) {
      return for_each_cell_window(Ragged(source.tensor), source.region, [&](const Box& box, const RaggedArray& cells) {
        write_cells(source, index, box, cells);
      });
    }
    verify_if_whole(source);
    const std::uint64_t end = meter_.done() + source.bytes;
    const auto write_window = [&](const Box& box) { write(source, index, box); };
    if (!source.written || !writer_.implies_fill(index))
      return source.region.for_each_window_of_blocks(sweep, limit, write_window);
    CellSet blocks(member.shape, sweep.block.empty() ? member.chunks : sweep.block);
    source.written->for_each(limit, [&](const Box& box) { blocks.add(box); });
    blocks.for_each(limit, write_window);
    meter_.add(end - meter_.done());
  }

  void write(const Exported& source, std::size_t index, const Box& box) {
    const bool is_empty = element_count(box.shape) == 0;
    if (source.tensor.is_ragged()) {
      return write_cells(source, index, box,
                         is_empty
                             ? RaggedBuilder(source.member.dtype, inner_shape(source.member.shape)).finish(box.shape)
                             : Ragged(source.tensor).read(source.region.select(box)));
    }
    const View window = buffer_.take(source.member.dtype, box.shape);
    if (!is_empty) source.tensor.read_into(source.region.select(box), window, cast_);
    writer_.write(index, box, with_plain_bools(window));
    meter_.add(window.nbytes());
  }

  static void verify_if_whole(const Exported& source) {
    if (!source.tensor.is_ragged() && element_count(source.member.shape) >= source.tensor.size())
      source.tensor.verify_checksum();
  }

 private:
  void write_cells(const Exported& source, std::size_t index, const Box& box, RaggedArray cells) {
    const Member& member = source.member;
    const std::int64_t bytes = cells.values.nbytes();
    if (!is_string(source.tensor.dtype())) cells.values = with_plain_bools(cells.values.copy(member.dtype, cast_));
    with_context(quote(member.name), [&] {
      member.fields.empty() ? writer_.write_cells(index, box, cells)
                            : writer_.write(index, box, padded(cells, box, member.fields[0]));
    });
    meter_.add(bytes);
  }

  Writer& writer_;
  Cast cast_;
  Meter& meter_;
  WindowBuffer buffer_;
};

Box rows_of(const Exported& source, std::int64_t first, std::int64_t count) {
  Box box = source.region.whole();
  box.origin[0] = first;
  box.shape[0] = count;
  return box;
}

void write_table(const std::vector<Exported>& sources, MemberWriter& members) {
  const std::int64_t length = sources[0].region.shape()[0];
  std::int64_t row_bytes = 1;
  for (const Exported& source : sources) {
    MemberWriter::verify_if_whole(source);
    row_bytes += byte_count(rows_of(source, 0, 1).shape, source.member.element_bytes());
  }
  for (std::int64_t first = 0, count = 0; first < length; first += count) {
    count = std::min(length - first, std::clamp<std::int64_t>(window_bytes / row_bytes, 1, max_table_rows));
    std::vector<std::int64_t> sizes(count);
    for (const Exported& source : sources) {
      const Box box = rows_of(source, first, count);
      if (source.tensor.is_ragged() && element_count(box.shape) > 0)
        std::ranges::transform(sizes, row_sizes(Ragged(source.tensor), source.region, box), sizes.begin(), std::plus());
    }
    count = rows_that_fit(sizes);
    for (std::size_t i = 0; i < sources.size(); ++i) members.write(sources[i], i, rows_of(sources[i], first, count));
  }
}

}  // namespace

Exported::Exported(Tensor opened, const TensorInfo& info, bool is_bounds, const Format& format,
                   const ExportOptions& options)
    : tensor(std::move(opened)), region(info, selection_for(info, options)) {
  const Member stored{.name = info.name,
                      .dtype = info.dtype,
                      .shape = info.shape,
                      .dims = info.dims,
                      .attrs = tensor.attrs(),
                      .is_bounds = is_bounds};
  // Where the type can be meant for nothing else, even a label gets it, provided that its values survive.
  const bool is_meant = options.dtype && is_same_sort(*options.dtype, info.dtype) &&
                        (!format.holds(info.dtype) || options.names.size() == 1);
  const DType dtype = options.dtype && (is_meant || takes_type(stored, *options.dtype)) ? *options.dtype : info.dtype;
  if (!format.holds(dtype))
    fail<InvalidType>("{} has no type {} for '{}'; {}choose another format", format.name, to_string(dtype), info.name,
                      is_number(dtype) ? "convert it with --dtype, or " : "leave it out, or ");
  if (options.cast == Cast::checked && may_change_in(stored, dtype)) check_values(*this, stored, dtype);
  member = {.name = info.name.substr(options.prefix.size()),
            .dtype = dtype,
            .shape = region.shape(),
            .dims = region.dims(),
            .attrs = stored.attrs,
            .chunks = region.chunks()};
  convert_marks(member.attrs, info.dtype, dtype);
  slice_columns(member.attrs, info.shape, region);
  if (tensor.is_ragged()) {
    describe_cells(*this, info, format, options.cast);
    return;
  }
  member.fill_value = convert_fill(info.fill_value, dtype, options.cast);
  // A fill value that the type cannot hold must fail where it is read.
  if (member.fill_value) written = written_cells_of(tensor, info, region);
  member.is_sparse = written.has_value();
  bytes = byte_count(member.shape, item_size(dtype));
}

void write_members(std::vector<Exported> sources, const Format& format, Cast cast, Writer& writer, Meter& meter) {
  MemberWriter members(writer, cast, meter);
  if (format.is_table && (sources.size() > 1 || format.create != nullptr)) return write_table(sources, members);
  for (std::size_t i = 0; i < sources.size(); ++i) members.write_all(std::move(sources[i]), i);
}

}  // namespace tstore::formats
