// Named columns whose rows may lack values, gathered in memory and read as tensors.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// Rows are added in any order. Memory grows with the values given, not with rows times columns.
class Table {
 public:
  /// What a row that lacks a value has: NaN, or this in a column of integers.
  static constexpr std::int64_t lacking = -1;
  /// A column has one value in each row, or a list as long as the longest that any row has.
  enum class Kind { value, list };
  struct Column {
    DType dtype;
    Kind kind;
    std::int64_t width = 0;
    struct Cell {
      std::uint32_t row;
      std::uint32_t count;
    };
    std::vector<Cell> cells;
    /// Those of each cell in turn.
    std::string values;
  };
  using SortKey = std::pair<std::int64_t, std::int64_t>;

  /// Starts the row that set() fills. Rows with equal keys stay in order.
  void add_row(SortKey key) { keys_.push_back(key); }
  /// T is std::int64_t, float or double. Throws DamagedFile if the row has that column already.
  template <class T>
  void set(const std::string& column, T value) {
    set(column, dtype_of<T>, Kind::value, std::as_bytes(std::span(&value, 1)));
  }
  void set_list(const std::string& column, std::span<const std::int64_t> values);
  /// Comes after the last row, and before read().
  void sort();

  [[nodiscard]] const std::map<std::string, Column>& columns() const { return columns_; }
  /// Has no name.
  [[nodiscard]] Member describe(const Column& column) const;
  /// Fills a contiguous window that has the box's shape.
  void read(const Column& column, const Box& box, const View& window) const;

 private:
  void set(const std::string& name, DType dtype, Kind kind, Bytes values);

  std::vector<SortKey> keys_;
  /// Where each row stands once sorted.
  std::vector<std::int64_t> places_;
  std::map<std::string, Column> columns_;
};

}  // namespace tstore::formats
