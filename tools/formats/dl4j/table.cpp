#include "tools/formats/dl4j/table.hpp"

#include <limits>

#include "mmap/base/text.hpp"

namespace tstore::formats {
namespace {

double lacking_value(DType dtype) {
  return dtype == DType::int64 ? Table::lacking : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace

void Table::set_list(const std::string& column, std::span<const std::int64_t> values) {
  set(column, DType::int64, Kind::list, std::as_bytes(values));
}

void Table::set(const std::string& name, DType dtype, Kind kind, Bytes values) {
  Column& column = columns_.try_emplace(name, Column{dtype, kind}).first->second;
  const auto row = static_cast<std::uint32_t>(keys_.size() - 1);
  if (column.dtype != dtype || column.kind != kind || (!column.cells.empty() && column.cells.back().row == row)) {
    fail<DamagedFile>("it gives two values for {}", quote(name));
  }
  const auto count = static_cast<std::uint32_t>(values.size() / item_size(dtype));
  column.width = std::max<std::int64_t>(column.width, count);
  column.cells.push_back({row, count});
  column.values.append(text_of(values));
}

void Table::sort() {
  std::vector<std::pair<SortKey, std::size_t>> rows;
  rows.reserve(keys_.size());
  for (const SortKey& key : keys_) rows.emplace_back(key, rows.size());
  std::ranges::sort(rows);
  places_.resize(rows.size());
  for (std::int64_t place = 0; const auto& [key, row] : rows) places_[row] = place++;
}

Member Table::describe(const Column& column) const {
  Member member{.dtype = column.dtype, .shape = {std::ssize(keys_)}, .fill_value = View(lacking_value(column.dtype))};
  if (column.kind == Kind::list) member.shape.push_back(column.width);
  return member;
}

void Table::read(const Column& column, const Box& box, const View& window) const {
  window.assign(lacking_value(column.dtype));
  const auto size = static_cast<std::int64_t>(item_size(column.dtype));
  const std::int64_t first = column.kind == Kind::list ? box.origin[1] : 0;
  const std::int64_t width = column.kind == Kind::list ? box.shape[1] : 1;
  const char* values = column.values.data();
  for (const Column::Cell& cell : column.cells) {
    const std::int64_t row = places_[cell.row] - box.origin[0];
    const std::int64_t count = std::min(cell.count - first, width);
    if (row >= 0 && row < box.shape[0] && count > 0) {
      std::memcpy(window.mutable_data() + row * width * size, values + first * size, count * size);
    }
    values += cell.count * size;
  }
}

}  // namespace tstore::formats
