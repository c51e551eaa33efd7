// Texts, byte strings or rows of varying length, in memory. Each of them is a cell.
#pragma once

#include <string_view>
#include <vector>

#include <tstore/view.hpp>

namespace tstore {

/// Whether a tensor of this type and shape has cells of varying length, and so is read and written as a Ragged.
[[nodiscard]] bool is_ragged(DType dtype, const Shape& shape);
/// The axes before the ragged one, which index the cells. All of them if none is ragged.
[[nodiscard]] Shape outer_shape(const Shape& shape);
/// The axes after the ragged one, which each value has.
[[nodiscard]] Shape inner_shape(const Shape& shape);

/// Laid out as in Arrow: cell i, in C order, is the values from offsets[i] up to offsets[i + 1].
struct RaggedArray {
  /// One axis of texts or byte strings.
  [[nodiscard]] static RaggedArray of(const std::vector<std::optional<std::string_view>>& texts);

  [[nodiscard]] std::int64_t size() const { return std::ssize(offsets) - 1; }
  [[nodiscard]] bool is_missing(std::int64_t cell) const { return !missing.empty() && missing[cell]; }
  /// Shares the values. Empty for a missing cell.
  [[nodiscard]] View row(std::int64_t cell) const { return values.slice(0, {offsets.at(cell), offsets.at(cell + 1)}); }
  /// For text and bytes. It lasts as long as the values.
  [[nodiscard]] std::optional<std::string_view> text(std::int64_t cell) const;
  /// Such as "(2, 5)", for a message.
  [[nodiscard]] std::string position_of(std::int64_t cell) const;

  Shape shape;
  /// Of shape (total, inner...). For text and bytes they are packed uint8.
  View values;
  std::vector<std::int64_t> offsets;
  /// A flag for each cell, or empty if none is missing.
  std::vector<bool> missing;
};

/// Gathers cells one at a time, and copies each.
class RaggedBuilder {
 public:
  /// By default, for text and bytes.
  explicit RaggedBuilder(DType values = DType::uint8, const Shape& inner = {});

  /// Nothing is a missing cell, of any type.
  void add_text(std::optional<std::string_view> text);
  /// `row` has shape (length, inner...). Throws InvalidArgument, and then adds nothing.
  void add_row(const View& row, Cast cast = Cast::checked);
  /// Adds all of their cells, or none.
  void add_all(const RaggedArray& cells, Cast cast = Cast::checked);

  [[nodiscard]] std::int64_t size() const { return std::ssize(offsets_) - 1; }
  [[nodiscard]] std::size_t nbytes() const { return bytes_.size(); }
  /// Leaves it empty. `shape` has size() elements, and by default one axis.
  [[nodiscard]] RaggedArray finish(const std::optional<Shape>& shape = {});

 private:
  void add_values(const View& values, Cast cast);
  void end_cell(std::int64_t length, bool is_missing);

  DType dtype_;
  Shape inner_;
  std::vector<std::uint8_t> bytes_;
  std::vector<std::int64_t> offsets_{0};
  std::vector<bool> missing_;
};

}  // namespace tstore
