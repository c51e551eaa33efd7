#include "tools/formats/transfer/table_rows.hpp"

#include <nlohmann/json.hpp>

#include "tools/formats/base/columns.hpp"

namespace tstore::formats {

KnownColumns known_columns(const Store& store, const std::string& prefix, const std::optional<std::string>& matrix) {
  const Snapshot snapshot = store.snapshot();
  KnownColumns known;
  for (const std::string& name : snapshot.keys(prefix))
    known.types.emplace(name.substr(prefix.size()), snapshot.info(name).dtype);
  const auto names = matrix && snapshot.contains(*matrix) ? store[*matrix].attr(columns_key) : std::nullopt;
  for (const auto& name : nlohmann::json::parse(names.value_or("[]"))) {
    if (name.is_string()) known.in_matrix.insert(name.get<std::string>());
  }
  return known;
}

void pad_with_missing(const Tensor& column, std::int64_t rows) {
  constexpr std::int64_t cells_per_append = 1 << 20;
  const TensorInfo info = column.info();
  Shape shape = info.shape;
  if (shape[0] >= rows) return;
  if (!column.is_ragged()) {
    shape[0] = rows;
    if (is_time(info.dtype)) column.resize(shape);
    return;
  }
  Shape cells = outer_shape(shape);
  cells[0] = 1;
  const std::int64_t step =
      std::max<std::int64_t>(cells_per_append / std::max<std::int64_t>(element_count(cells), 1), 1);
  RaggedBuilder builder(is_string(info.dtype) ? DType::uint8 : info.dtype, inner_shape(shape));
  for (std::int64_t row = shape[0]; row < rows; row += step) {
    cells[0] = std::min(step, rows - row);
    for (std::int64_t left = element_count(cells); left > 0; --left) builder.add_text(std::nullopt);
    Ragged(column).append(builder.finish(cells));
  }
}

}  // namespace tstore::formats
