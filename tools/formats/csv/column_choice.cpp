#include "tools/formats/csv/column_choice.hpp"

#include <set>

#include <tstore/checks.hpp>

#include "mmap/base/text.hpp"
#include "tools/formats/base/columns.hpp"
#include "tools/formats/csv/names.hpp"

namespace tstore::formats::csv {
namespace {

constexpr std::size_t max_column_name_bytes = 200;

class ColumnChooser {
 public:
  ColumnChooser(const Findings& seen, const KnownColumns& known, Table& table)
      : seen_(seen), options_(seen.options), known_(known), table_(table) {}

  std::vector<std::size_t> run() && {
    std::vector<std::string> names = tensor_names();
    for (const auto* list : {&options_.only, &options_.csv.text}) check_named(*list, names);
    const auto is_among = [&](std::size_t i, const std::vector<std::string>& list) {
      return std::ranges::count(list, names[i]) != 0 ||
             (!seen_.header.empty() && std::ranges::count(list, name_in_cell(seen_.header[i])) != 0);
    };
    for (std::size_t i = 0; i < seen_.columns.size(); ++i) {
      const Column& column = seen_.columns[i];
      const bool is_unnamed = !seen_.header.empty() && seen_.header[i].empty();
      if ((is_unnamed && column.is_empty) || (!options_.only.empty() && !is_among(i, options_.only))) continue;
      OwnColumn own{.cell = i, .name = names[i], .dtype = DType::text};
      if (!seen_.header.empty())
        own.attrs[columns_key] = names_to_json({is_unnamed ? names[i] : std::string(name_in_cell(seen_.header[i]))});
      if (is_among(i, options_.csv.text)) {
        own.has_missing_words = false;
        table_.own_columns.push_back(std::move(own));
      } else if (is_unnamed && i == 0 && seen_.numbers_rows && seen_.columns.size() > 1 && options_.only.empty()) {
        table_.contents.left_out.emplace_back(seen_.name_of(i), "it has no name, and only numbers the rows");
      } else if (const auto type = known_type(own); type == DType::text && !is_in_matrix(own)) {
        add_text(std::move(own));
      } else if (type && is_time(*type) && column.missing == table_.rows) {
        own.dtype = *type;
        table_.own_columns.push_back(std::move(own));
      } else if (column.has_stray_text()) {
        refuse_stray_text({column.first[text], i}, names[i]);
      } else {
        column.is_numeric() ? add_numbers(std::move(own)) : add_other(std::move(own));
      }
    }
    const auto is_misread = [&](const OwnColumn& own) {
      return own.dtype == DType::text && own.has_missing_words && seen_.columns[own.cell].texts > 0 &&
             seen_.columns[own.cell].has_only_digits;
    };
    if (numeric_.empty() && options_.only.empty() && !table_.own_columns.empty() &&
        std::ranges::all_of(table_.own_columns, is_misread))
      refuse_misread(table_.own_columns.back());
    if (table_.layout.is_header_assumed)
      table_.contents.notes.push_back(
          fmt::format("line {} is taken for the columns' names; --no-header keeps it as data",
                      table_.layout.dialect.skip_lines + 1));
    return std::move(numeric_);
  }

 private:
  [[nodiscard]] std::vector<std::string> tensor_names() const {
    std::vector<std::string> names;
    std::set<std::string> taken;
    for (std::size_t i = 0; i < seen_.columns.size(); ++i) {
      std::string name = seen_.header.empty() ? "" : std::string(name_in_cell(seen_.header[i]));
      std::ranges::replace_if(
          name, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
      if (name.empty() && i == 0 && !seen_.header.empty()) name = "index";
      if (name.size() > max_column_name_bytes || !is_valid_name(name)) name = fmt::format("column{}", i + 1);
      while (!taken.insert(name).second) name += fmt::format("_{}", i + 1);
      names.push_back(std::move(name));
    }
    return names;
  }

  void check_named(const std::vector<std::string>& wanted, const std::vector<std::string>& names) const {
    for (const std::string& name : wanted) {
      if (std::ranges::count(names, name) == 0 && std::ranges::count(seen_.header, name, name_in_cell) == 0)
        fail<NotFound>("it has no column {}; there are {}", quote(name), quote_some(names));
    }
  }

  [[nodiscard]] std::optional<DType> known_type(const OwnColumn& own) const {
    const auto found = known_.types.find(own.name);
    return found == known_.types.end() ? std::nullopt : std::optional(found->second);
  }

  /// For a column that is known as text: whether that is only the copy that keeps its numbers as they are written.
  [[nodiscard]] bool is_in_matrix(const OwnColumn& own) const {
    if (seen_.header.empty())
      return !options_.csv.columns && seen_.columns[own.cell].is_numeric() && seen_.columns[own.cell].dressed > 0;
    return known_.in_matrix.contains(std::string(name_in_cell(seen_.header[own.cell])));
  }

  void add_numbers(OwnColumn own) {
    const Column& column = seen_.columns[own.cell];
    const bool has_codes = column.has_leading_zeros && !seen_.header.empty() && column.is_int64('.');
    if (has_codes && options_.csv.columns && !options_.dtype && !known_type(own)) return add_text(std::move(own));
    numeric_.push_back(own.cell);
    if (column.first[bracketed] != 0)
      table_.contents.notes.push_back(seen_.describe({column.first[bracketed], own.cell}) +
                                      ", which is taken for a negative number");
    if (options_.csv.columns || (own.cell == 0 && table_.layout.has_row_names && seen_.columns.size() > 1)) {
      own.dtype = DType::float64;
      if (!column.symbol.empty() && column.symbol != "%") own.attrs["units"] = fmt::format(R"("{}")", column.symbol);
      return table_.own_columns.push_back(std::move(own));
    }
    table_.columns.push_back(own.cell);
    if (!seen_.header.empty()) table_.names.emplace_back(name_in_cell(seen_.header[own.cell]));
    // The matrix has no place for symbols or leading zeros.
    if (column.dressed > 0 || has_codes || known_type(own) == DType::text) table_.own_columns.push_back(std::move(own));
  }

  void add_other(OwnColumn own) {
    const Column& column = seen_.columns[own.cell];
    if (column.is_boolean()) {
      own.dtype = DType::boolean;
    } else if (column.is_dates()) {
      own.dtype = datetime64(column.unit);
      if (column.zoned > 0) own.attrs["timezone"] = R"("UTC")";
      if (const auto doubt = choose_date_order(own)) {
        const std::string reason = fmt::format("{}, or --text {} to keep it as written", *doubt, quote(own.name));
        if (!options_.partial) throw InvalidArgument(reason);
        table_.contents.unstorable.emplace_back(own.name, reason);
        return;
      }
    } else {
      return add_text(std::move(own));
    }
    table_.own_columns.push_back(std::move(own));
  }

  void add_text(OwnColumn own) {
    const Column& column = seen_.columns[own.cell];
    if (column.texts > 0 && column.has_only_codes && column.has_na && column.numbers == 0 &&
        std::ranges::count(options_.csv.missing, "NA") == 0) {
      own.has_missing_words = false;
      table_.contents.notes.push_back(
          fmt::format("the column {} holds codes of two letters, so NA is kept as one; --missing NA makes it missing",
                      quote(own.name)));
    }
    table_.own_columns.push_back(std::move(own));
  }

  /// Returns what is wrong, if the order is not clear.
  [[nodiscard]] std::optional<std::string> choose_date_order(OwnColumn& own) const {
    const Column& column = seen_.columns[own.cell];
    const auto at = [&](Sign sign) { return seen_.describe({column.first[sign], own.cell}); };
    if (const auto order = options_.csv.date_order) {
      own.date_order = *order;
      const Sign against = order == DateOrder::dmy ? not_dmy : order == DateOrder::mdy ? not_mdy : not_ymd;
      if (column.first[against] == 0) return std::nullopt;
      return at(against) + ", which is no date in that order; correct it, or use another --date-order";
    }
    if (column.first[short_year] != 0)
      return at(short_year) + ", whose year has two digits; use --date-order dmy, mdy or ymd for 1969 to 2068";
    if (column.first[not_dmy] != 0 && column.first[not_mdy] != 0)
      return fmt::format("the order of day and month varies: {}, but {}; correct it", at(not_dmy), at(not_mdy));
    own.date_order = column.first[not_dmy] == 0 ? DateOrder::dmy : DateOrder::mdy;
    if (column.first[not_dmy] != 0 || column.first[not_mdy] != 0 || column.first[unclear_date] == 0 ||
        column.prefers_day_first)
      return std::nullopt;
    return at(unclear_date) + ", which may have the day or the month first; use --date-order dmy or mdy";
  }

  [[noreturn]] void refuse_stray_text(Place place, std::string_view name) const {
    const std::string skip = place.line == seen_.last_line && place.line != seen_.first_line
                                 ? seen_.offer_to_end_before(place.line)
                                 : seen_.offer_to_start_after(place.line);
    const bool may_be_units = table_.layout.has_header && place.line == seen_.first_line;
    fail<InvalidArgument>(
        "{}, which otherwise holds numbers; correct it, keep the column as text with --text {}, or name it with "
        "--missing if it means NaN{}{}",
        seen_.describe(place), quote(name), skip, may_be_units ? ", below the names and a row of units" : "");
  }

  [[noreturn]] void refuse_misread(const OwnColumn& own) const {
    fail<Unsupported>(
        "it has no column of numbers: {}; check --delimiter, --decimal and --skip-lines, or keep it as text with "
        "--text {}",
        seen_.describe({seen_.columns[own.cell].first[text], own.cell}), quote(own.name));
  }

  const Findings& seen_;
  const ImportOptions& options_;
  const KnownColumns& known_;
  Table& table_;
  std::vector<std::size_t> numeric_;
};

}  // namespace

std::vector<std::size_t> choose_columns(const Findings& seen, const KnownColumns& known, Table& table) {
  return ColumnChooser(seen, known, table).run();
}

}  // namespace tstore::formats::csv
