// The pass that turns a surveyed table's cells into numbers.
#include <cmath>

#include "tools/formats/base/columns.hpp"
#include "tools/formats/base/packed.hpp"
#include "tools/formats/csv/cells.hpp"
#include "tools/formats/csv/format.hpp"
#include "tools/formats/csv/names.hpp"
#include "tools/formats/csv/survey.hpp"

namespace tstore::formats::csv {
namespace {

/// The type that cells are parsed into on their way to `dtype`. A wider float than need be could round them twice.
DType parsed_type(DType dtype) {
  if (dtype == DType::float32 || dtype == DType::complex64) return DType::float32;
  if (kind_of(dtype) == DTypeKind::floating || kind_of(dtype) == DTypeKind::complex) return DType::float64;
  return dtype == DType::uint64 ? dtype : DType::int64;
}

/// The least and greatest values of an integer type or bool.
template <std::integral T>
std::pair<T, T> range_of(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  const bool is_signed = kind_of(dtype) == DTypeKind::signed_integer;
  const auto greatest = static_cast<T>(~std::uint64_t{0} >> (64 - 8 * item_size(dtype) + (is_signed ? 1 : 0)));
  return {is_signed ? ~greatest : 0, greatest};
}

/// Exact for every 64-bit integer. A number beyond even this type gives its greatest value, or 0.
long double parse_wide(std::string_view plain) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  long double value = 0;
  if (parse_plain(plain, value)) return value;
  const std::size_t exponent = plain.find_first_of("eE");
  const bool is_tiny = exponent == plain.npos ? plain.find_first_not_of("-0") == plain.find('.')
                                              : plain.substr(exponent + 1).starts_with('-');
  return (plain.starts_with('-') ? -1.0L : 1.0L) * (is_tiny ? 0 : std::numeric_limits<long double>::max());
}

class TableReader final : public Reader {
 public:
  TableReader(const Path& path, const ImportOptions& options, char delimiter)
      : file_(open_input(path)),
        table_(survey(file_, find_layout(file_, options.csv, delimiter), options)),
        cast_(options.cast) {
    Member member{.dtype = parsed_type(table_.dtype),
                  .shape = {table_.rows, std::ssize(table_.columns)},
                  .sweep = {.sequential = true}};
    if (table_.columns.size() == 1 && options.shape && options.shape->size() == 1) member.shape = {table_.rows};
    if (!table_.names.empty()) member.attrs[columns_key] = names_to_json(std::exchange(table_.names, {}));
    contents_.members.push_back(std::move(member));
    contents_.left_out = std::move(table_.left_out);
  }

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  [[nodiscard]] View read(std::size_t /*member*/, const Box& box) override {
    if (!rows_ || box.origin[0] < next_row_) {
      rows_.emplace(file_, table_.layout.dialect);
      next_row_ = table_.layout.has_header ? -1 : 0;
    }
    while (next_row_ < box.origin[0]) advance();
    std::span<const std::size_t> columns = table_.columns;
    if (box.shape.size() == 2) columns = columns.subspan(box.origin[1], box.shape[1]);
    View window = buffer_.take(contents_.members[0].dtype, box.shape);
    if (window.dtype() == DType::int64) fill(window.span<std::int64_t>(), columns);
    if (window.dtype() == DType::uint64) fill(window.span<std::uint64_t>(), columns);
    if (window.dtype() == DType::float32) fill(window.span<float>(), columns);
    if (window.dtype() == DType::float64) fill(window.span<double>(), columns);
    return window;
  }

 private:
  void advance() {
    const bool is_header = next_row_ < 0;  // It may lack a cell above the rows' names.
    if (!rows_->next() || (!is_header && rows_->size() <= table_.columns.back())) fail_as_changed();
    ++next_row_;
  }

  template <class T>
  void fill(std::span<T> values, std::span<const std::size_t> columns) {
    std::pair<T, T> range;
    if constexpr (std::integral<T>) range = range_of<T>(table_.dtype);
    for (auto value = values.begin(); value != values.end();) {
      advance();
      for (const std::size_t column : columns) {
        const std::string_view cell = rows_->value(column);
        if constexpr (std::integral<T>) {
          if (!parse_plain(cell, *value) || *value < range.first || *value > range.second) {
            *value = to_integer(column, range);
          }
        } else if (table_.decimal != '.' || !parse_plain(cell, *value)) {
          *value = to_real<T>(column);
        }
        ++value;
      }
    }
  }

  [[nodiscard]] std::string plain_cell(std::size_t column) const {
    const std::string_view cell = rows_->value(column);
    const CellKind kind = kind_of_cell(cell, table_.decimal);
    if (kind == CellKind::text) fail_as_changed();
    return kind == CellKind::missing ? "nan" : plain_number(cell, table_.decimal);
  }

  template <class T>
  [[nodiscard]] T to_real(std::size_t column) const {
    const std::string plain = plain_cell(column);
    if (T value = 0; parse_plain(plain, value)) return value;
    const long double wide = parse_wide(plain);
    constexpr long double greatest = std::numeric_limits<T>::max();
    if (std::abs(wide) > greatest) refuse_unless_saturating(column);
    return static_cast<T>(std::clamp(wide, -greatest, greatest));
  }

  template <class T>
  [[nodiscard]] T to_integer(std::size_t column, std::pair<T, T> range) const {
    const long double wide = parse_wide(plain_cell(column));
    const long double nearest =
        std::isnan(wide) ? 0 : std::clamp<long double>(std::trunc(wide), range.first, range.second);
    if (nearest != wide) refuse_unless_saturating(column);
    return table_.dtype == DType::boolean ? static_cast<T>(wide != 0) : static_cast<T>(nearest);
  }

  void refuse_unless_saturating(std::size_t column) const {
    if (cast_ == Cast::saturate) return;
    fail<InvalidArgument>(
        "line {} has '{}' in column {}, which {} cannot hold; --cast stores the nearest value that it can",
        rows_->line(), excerpt((*rows_)[column]), column + 1, to_string(table_.dtype));
  }

  File file_;
  Table table_;
  Cast cast_;
  Contents contents_;
  std::optional<Rows> rows_;
  /// The header is row -1.
  std::int64_t next_row_ = 0;
  WindowBuffer buffer_;
};

}  // namespace

std::unique_ptr<Reader> open(const Path& path, const ImportOptions& options, char delimiter) {
  return std::make_unique<TableReader>(path, options, delimiter);
}

}  // namespace tstore::formats::csv
