// The pass that turns a surveyed table's cells into values.
#include <cmath>

#include "tools/formats/base/columns.hpp"
#include "tools/formats/base/packed.hpp"
#include "tools/formats/csv/cells.hpp"
#include "tools/formats/csv/dates.hpp"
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
  TableReader(const Path& path, const ImportOptions& options, char delimiter, const KnownColumns& known)
      : file_(open_input(path)),
        table_(survey(file_, find_layout(file_, options.csv, delimiter), options, known)),
        cast_(options.cast),
        contents_(std::move(table_.contents)) {
    contents_.is_chosen = true;
    if (!table_.columns.empty()) add_matrix(options);
    if (table_.own_columns.empty()) return;
    const std::int64_t text_bytes =
        static_cast<std::int64_t>(file_.status().size) / std::max<std::int64_t>(table_.rows, 1);
    for (const OwnColumn& own : table_.own_columns) {
      const DType dtype =
          tstore::is_number(own.dtype) && own.dtype != DType::boolean ? parsed_type(own.dtype) : own.dtype;
      contents_.members.push_back(
          {.name = (options.csv.columns ? '/' : '.') + own.name,
           .dtype = dtype,
           .shape = {table_.rows},
           .attrs = own.attrs,
           .sweep = {.sequential = true},
           .cell_bytes = is_string(dtype) ? text_bytes / std::ssize(table_.own_columns) + 1 : 0});
    }
    for (Member& member : contents_.members) member.group = 0;
    const auto cells = static_cast<std::int64_t>(table_.columns.size() + 2 * table_.own_columns.size());
    contents_.groups.push_back(
        {{table_.rows}, {.sequential = true}, text_bytes + cells * std::int64_t{sizeof(double)}});
  }

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  [[nodiscard]] View read(std::size_t member, const Box& box) override {
    const bool is_matrix = member < first_own();
    load(box, !is_matrix);
    if (!is_matrix) return std::get<View>(own_[member - first_own()]);
    return box.shape.size() == 1 ? matrix_->take(1, 0)
                                 : matrix_->slice(1, {box.origin[1], box.origin[1] + box.shape[1]});
  }

  [[nodiscard]] RaggedArray read_cells(std::size_t member, const Box& box) override {
    load(box, true);
    return std::get<RaggedArray>(own_[member - first_own()]);
  }

 private:
  void add_matrix(const ImportOptions& options) {
    Member member{.dtype = parsed_type(table_.dtype),
                  .shape = {table_.rows, std::ssize(table_.columns)},
                  .sweep = {.sequential = true}};
    if (table_.columns.size() == 1 && options.shape && options.shape->size() == 1) member.shape = {table_.rows};
    if (!table_.names.empty()) member.attrs[columns_key] = names_to_json(std::exchange(table_.names, {}));
    contents_.members.push_back(std::move(member));
  }

  [[nodiscard]] std::size_t first_own() const { return table_.columns.empty() ? 0 : 1; }

  /// Parses the box's rows for all members at once, though for the matrix alone until another is asked for.
  void load(const Box& box, bool needs_own) {
    const std::pair wanted(box.origin[0], box.shape[0]);
    if (loaded_ == wanted && (loads_own_ || !needs_own)) return;
    loads_own_ = loads_own_ || needs_own;
    loaded_ = {};
    if (!rows_ || wanted.first < next_row_) {
      rows_.emplace(file_, table_.layout.dialect);
      next_row_ = table_.layout.has_header ? -1 : 0;
    }
    while (next_row_ < wanted.first) advance();

    matrix_ = buffer_.take(parsed_type(table_.dtype), {wanted.second, std::ssize(table_.columns)});
    own_.clear();
    std::vector<RaggedBuilder> texts;
    const std::span own = std::span(table_.own_columns).first(loads_own_ ? table_.own_columns.size() : 0);
    for (std::size_t i = 0; i < own.size(); ++i) {
      const DType dtype = contents_.members[first_own() + i].dtype;
      own_.emplace_back(is_string(dtype) ? View(0) : View::uninitialized(dtype, {wanted.second}));
      texts.emplace_back();
    }
    for (std::int64_t row = 0; row < wanted.second; ++row) {
      advance();
      parse_numbers(table_.columns, table_.dtype, *matrix_, row);
      for (std::size_t i = 0; i < own.size(); ++i) parse_own(own[i], std::get<View>(own_[i]), row, texts[i]);
    }
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (is_string(own[i].dtype)) own_[i] = texts[i].finish();
    }
    loaded_ = wanted;
  }

  void advance() {
    const bool is_header = next_row_ < 0;  // It may lack a cell above the rows' names.
    const std::size_t last = std::max(table_.columns.empty() ? 0 : table_.columns.back(),
                                      table_.own_columns.empty() ? 0 : table_.own_columns.back().cell);
    if (!rows_->next() || (!is_header && rows_->size() <= last)) fail_as_changed();
    ++next_row_;
  }

  void parse_own(const OwnColumn& own, const View& values, std::int64_t row, RaggedBuilder& texts) const {
    const std::string_view cell = rows_->value(own.cell);
    if (is_string(own.dtype)) {
      const bool is_users_word = cell.data() != (*rows_)[own.cell].data();
      const bool is_missing =
          rows_->is_absent(own.cell) || is_users_word || (own.has_missing_words && is_missing_text(cell));
      texts.add_text(is_missing ? std::nullopt : std::optional(name_in_cell(cell)));
    } else if (is_time(own.dtype)) {
      store_at(values.mutable_data() + row * sizeof(std::int64_t), to_time(own, cell));
    } else if (values.dtype() == DType::boolean) {
      const auto truth = truth_of(cell);
      values.mutable_data()[row] =
          static_cast<std::byte>(truth ? *truth : to_integer<std::int64_t>(own.cell, own.dtype) != 0);
    } else {
      parse_numbers({&own.cell, 1}, own.dtype, values, row);
    }
  }

  [[nodiscard]] std::int64_t to_time(const OwnColumn& own, std::string_view cell) const {
    const auto date = WrittenDate::parse(cell);
    if (!date && kind_of_cell(cell, '.') == CellKind::text) fail_as_changed();
    const auto count = date ? date->count_in(unit_of(own.dtype), own.date_order) : not_a_time;
    if (count) return *count;
    fail<InvalidArgument>("line {} has '{}' in column {}, which {} cannot hold; --text keeps it as written",
                          rows_->line(), excerpt(cell), own.cell + 1, to_string(own.dtype));
  }

  /// Into a row of `values`, on their way to `dtype`.
  void parse_numbers(std::span<const std::size_t> columns, DType dtype, const View& values, std::int64_t row) const {
    std::byte* into = values.mutable_data() + row * values.strides()[0];
    if (values.dtype() == DType::int64) fill(reinterpret_cast<std::int64_t*>(into), columns, dtype);
    if (values.dtype() == DType::uint64) fill(reinterpret_cast<std::uint64_t*>(into), columns, dtype);
    if (values.dtype() == DType::float32) fill(reinterpret_cast<float*>(into), columns, dtype);
    if (values.dtype() == DType::float64) fill(reinterpret_cast<double*>(into), columns, dtype);
  }

  template <class T>
  void fill(T* value, std::span<const std::size_t> columns, DType dtype) const {
    std::pair<T, T> range;
    if constexpr (std::integral<T>) range = range_of<T>(dtype);
    for (const std::size_t column : columns) {
      const std::string_view cell = rows_->value(column);
      if constexpr (std::integral<T>) {
        if (!parse_plain(cell, *value) || *value < range.first || *value > range.second)
          *value = to_integer<T>(column, dtype);
      } else if (table_.decimal != '.' || !parse_plain(cell, *value)) {
        *value = to_real<T>(column, dtype);
      }
      ++value;
    }
  }

  [[nodiscard]] std::string plain_cell(std::size_t column) const {
    const std::string_view cell = rows_->value(column);
    const CellKind kind = kind_of_cell(cell, table_.decimal);
    if (kind == CellKind::text) fail_as_changed();
    return kind == CellKind::missing ? "nan" : plain_number(cell, table_.decimal);
  }

  template <class T>
  [[nodiscard]] T to_real(std::size_t column, DType dtype) const {
    const std::string plain = plain_cell(column);
    if (T value = 0; parse_plain(plain, value)) return value;
    const long double wide = parse_wide(plain);
    constexpr long double greatest = std::numeric_limits<T>::max();
    if (std::abs(wide) > greatest) refuse_unless_saturating(column, dtype);
    return static_cast<T>(std::clamp(wide, -greatest, greatest));
  }

  template <class T>
  [[nodiscard]] T to_integer(std::size_t column, DType dtype) const {
    const auto range = range_of<T>(dtype);
    const long double wide = parse_wide(plain_cell(column));
    const long double nearest =
        std::isnan(wide) ? 0 : std::clamp<long double>(std::trunc(wide), range.first, range.second);
    if (nearest != wide) refuse_unless_saturating(column, dtype);
    return dtype == DType::boolean ? static_cast<T>(wide != 0) : static_cast<T>(nearest);
  }

  void refuse_unless_saturating(std::size_t column, DType dtype) const {
    if (cast_ == Cast::saturate) return;
    fail<InvalidArgument>(
        "line {} has '{}' in column {}, which {} cannot hold; --cast stores the nearest value that it can",
        rows_->line(), excerpt((*rows_)[column]), column + 1, to_string(dtype));
  }

  File file_;
  Table table_;
  Cast cast_;
  Contents contents_;
  std::optional<Rows> rows_;
  /// The header is row -1.
  std::int64_t next_row_ = 0;
  /// The first of the rows that are loaded, and their number.
  std::pair<std::int64_t, std::int64_t> loaded_;
  bool loads_own_ = false;
  WindowBuffer buffer_;
  std::optional<View> matrix_;
  std::vector<std::variant<View, RaggedArray>> own_;
};

}  // namespace

std::unique_ptr<Reader> open(const Path& path, const ImportOptions& options, char delimiter,
                             const KnownColumns& known) {
  return std::make_unique<TableReader>(path, options, delimiter, known);
}

}  // namespace tstore::formats::csv
