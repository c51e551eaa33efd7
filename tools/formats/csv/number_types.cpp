#include "tools/formats/csv/number_types.hpp"

namespace tstore::formats::csv {
namespace {

class TypeChooser {
 public:
  TypeChooser(const Findings& seen, std::span<const std::size_t> numeric, Table& table)
      : seen_(seen), options_(seen.options), numeric_(numeric), table_(table) {}

  void run() {
    table_.decimal = choose_decimal();
    choose_dtypes();
  }

 private:
  [[nodiscard]] char choose_decimal() const {
    if (options_.csv.decimal) return *options_.csv.decimal;
    const auto point = find(only_point);
    const auto comma = find(only_comma);
    if (point && comma) {
      fail<InvalidArgument>("the decimal mark varies: {}, but {}; use --decimal . or --decimal ,",
                            seen_.describe(*point), seen_.describe(*comma));
    }
    if (point || comma) return point ? '.' : ',';
    auto unclear = find(unclear_comma);
    if (!unclear && may_group_by_points()) unclear = find(unclear_point);
    if (unclear) {
      fail<InvalidArgument>(
          "{}, which may have a decimal mark or a thousands separator; use --decimal . or --decimal ,",
          seen_.describe(*unclear));
    }
    return '.';
  }

  /// Where 1.234 is a thousand, semicolons are the usual delimiter and commas are none. With others, it takes a column
  /// such as 987 and 1.234 to raise the doubt.
  [[nodiscard]] bool may_group_by_points() const {
    const char delimiter = table_.layout.dialect.delimiter;
    if (delimiter == ';') return true;
    const auto is_mixed = [&](std::size_t i) {
      return seen_.columns[i].has_plain_integer && seen_.columns[i].first[unclear_point] != 0;
    };
    return (delimiter != ',' || seen_.columns.size() == 1) && std::ranges::any_of(numeric_, is_mixed);
  }

  void choose_dtypes() {
    const bool is_given = options_.dtype && tstore::is_number(*options_.dtype);
    table_.dtype = is_given ? *options_.dtype : dtype_for(table_.columns);
    for (OwnColumn& own : table_.own_columns) {
      if (own.dtype == DType::float64)
        own.dtype = is_given && options_.csv.columns ? *options_.dtype : dtype_for({&own.cell, 1});
    }
  }

  [[nodiscard]] DType dtype_for(std::span<const std::size_t> cells) const {
    if (std::ranges::all_of(cells, [&](std::size_t i) { return seen_.columns[i].is_int64(table_.decimal); }))
      return DType::int64;
    if (const auto place = find(beyond_float64, cells)) {
      fail<InvalidArgument>(
          "{}, which float64 would round, and the table does not fit int64; use --dtype float64 to round it, or "
          "--dtype uint64 if that holds all, or {}keep its column as text with --text",
          seen_.describe(*place), options_.csv.columns ? "" : "give each column its own type with --columns, or ");
    }
    return DType::float64;
  }

  /// The first cell with that sign among the imported columns of numbers, or some of them.
  [[nodiscard]] std::optional<Place> find(Sign sign) const { return find(sign, numeric_); }
  [[nodiscard]] std::optional<Place> find(Sign sign, std::span<const std::size_t> cells) const {
    std::optional<Place> found;
    for (const std::size_t i : cells) {
      const std::int64_t line = seen_.columns[i].first[sign];
      if (line != 0 && (!found || line < found->line)) found = {line, i};
    }
    return found;
  }

  const Findings& seen_;
  const ImportOptions& options_;
  std::span<const std::size_t> numeric_;
  Table& table_;
};

}  // namespace

void choose_number_types(const Findings& seen, std::span<const std::size_t> numeric, Table& table) {
  TypeChooser(seen, numeric, table).run();
}

}  // namespace tstore::formats::csv
