// What a plot shows: a slice reduced to a grid of cells, whatever it is then drawn on.
#pragma once

#include "tools/cli/decoding.hpp"
#include "tools/cli/plot/scales.hpp"

namespace tstore::cli {

/// One direction of a chart, whose elements are shared out evenly among its cells.
struct Axis {
  /// The slice's axis, if it has one for this direction.
  std::optional<std::size_t> source;
  std::int64_t extent = 1;
  std::int64_t cells = 1;
  /// Element i has the index start + i * step in the tensor.
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::string name;

  [[nodiscard]] std::int64_t first_of(std::int64_t cell) const;
  [[nodiscard]] std::int64_t size_of(std::int64_t cell) const { return first_of(cell + 1) - first_of(cell); }
  [[nodiscard]] std::int64_t cell_of(std::int64_t element) const;
  /// The most digits that an index has.
  [[nodiscard]] int label_width() const;
  /// Round indices of the tensor, about `most` at most.
  [[nodiscard]] std::vector<Tick> ticks(int most) const;
};

/// Of the finite elements in a cell.
struct Cell {
  double mean = 0;
  std::int64_t count = 0;
};

/// Of the finite elements in one column of a line.
struct Envelope {
  double first = 0;
  double last = 0;
  double low = 0;
  double high = 0;
  /// Where the runs that hold `first` and `last` start and end. Runs come in any order.
  std::int64_t begin = 0;
  std::int64_t end = 0;

  void merge(const Envelope& other);
};

struct Size {
  int width;
  int height;
};

struct Chart {
  /// Chooses the axes. Throws InvalidArgument, and suggests a slice, for a shape that it cannot draw.
  Chart(const Arguments& arguments, const Source& source);
  /// Reads the slice into at most so many cells.
  void read(const Source& source, Size most, const ProgressCallback& progress);

  [[nodiscard]] bool is_line() const { return !rows.source; }
  [[nodiscard]] bool has_colours() const { return channels.extent > 1; }
  /// An image's size within `most`, enlarged by whole factors up to `enough`. Only a thin one is stretched.
  [[nodiscard]] Size fit(Size most, Size enough) const;
  /// The channels of the cell that is under a pixel of an image of this size.
  [[nodiscard]] std::span<const Cell> cell_at(int x, int y, Size size) const;
  /// The share of that cell's elements that are not finite.
  [[nodiscard]] double missing_at(int x, int y, Size size) const;
  /// Without the mark of what is missing.
  [[nodiscard]] Colour plain_colour_at(int x, int y, Size size) const;
  [[nodiscard]] Colour colour_at(int x, int y, Size size) const;
  /// Whether a line's column has elements that are not finite.
  [[nodiscard]] bool has_gap(std::int64_t column) const { return cells[column].count < columns.size_of(column); }

  /// The range of the values, and how they were reduced.
  [[nodiscard]] std::string caption() const;
  /// Such as "3 NaN", or empty.
  [[nodiscard]] std::string missing_caption() const;

  std::string title;
  Axis rows;
  Axis columns;
  Axis channels;
  Decoding decoding;
  Summary summary;
  /// By row, column and channel.
  std::vector<Cell> cells;
  /// For a line, by column.
  std::vector<Envelope> envelopes;
  Scale scale;

 private:
  /// The window has any colours on its last axis.
  void add(const Box& box, const View& window);
  void add_run(std::size_t cell, std::span<const double> values, std::size_t stride);
  /// For a line, before add_run. The run starts at the element `begin`.
  void add_to_envelope(std::size_t cell, std::span<const double> values, std::int64_t begin);
  /// Gives `fill` to all the elements that no window had.
  void add_unwritten(double fill);
  [[nodiscard]] Scale natural_scale() const;

  std::optional<std::pair<double, double>> range_;
  Scale opacity_;
  /// For each cell, how many elements the windows had.
  std::vector<std::int64_t> visited_;
};

}  // namespace tstore::cli
