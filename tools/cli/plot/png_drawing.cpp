// A chart as a picture, with its title, axes and legend.
#include <cmath>

#include "tools/cli/plot/canvas.hpp"
#include "tools/cli/plot/drawing.hpp"

namespace tstore::cli {
namespace {

constexpr Colour ink{30, 30, 30};
constexpr Colour faint_ink{95, 95, 95};
constexpr Colour grid_colour{230, 230, 230};
constexpr Colour line_colour{25, 90, 165};
constexpr Colour band_colour{110, 165, 220};

constexpr int margin = 20;
constexpr int line_height = 24;
constexpr int tick_length = 5;
constexpr int label_gap = tick_length + 6;
constexpr int bar_width = 18;
/// Keeps a line's extremes off the frame.
constexpr int line_padding = 14;

class Figure {
 public:
  explicit Figure(const Chart& chart)
      : chart_(chart),
        size_(png_size(chart)),
        values_(chart.summary.finite_count() > 0 ? chart.scale.ticks(std::max(size_.height / 50, 4)) : Scale::Ticks()),
        left_ticks_(chart.is_line() ? values_.marks : chart.rows.ticks(size_.height / 50)),
        left_(margin + longest_label(left_ticks_) * Canvas::letter_width + label_gap),
        top_(margin + line_height * (chart.rows.name.empty() && values_.offset.empty() ? 2 : 3) + 6),
        canvas_(full_width(), bottom() + label_gap + line_height * (has_footer() ? 2 : 1) + margin / 2) {}

  std::string draw() {
    canvas_.text(margin, margin, chart_.title, ink);
    canvas_.text(margin, margin + line_height, chart_.caption(), faint_ink);
    chart_.is_line() ? draw_line() : draw_image();
    if (has_colour_bar()) draw_colour_bar();
    draw_axes();
    return canvas_.png();
  }

 private:
  [[nodiscard]] int right() const { return left_ + size_.width; }
  [[nodiscard]] int bottom() const { return top_ + size_.height; }
  [[nodiscard]] bool has_colour_bar() const {
    return !chart_.is_line() && !chart_.has_colours() && !values_.marks.empty();
  }
  [[nodiscard]] bool has_footer() const { return !chart_.columns.name.empty() || !chart_.missing_caption().empty(); }

  [[nodiscard]] int full_width() const {
    const int bar = std::max(bar_width + label_gap + longest_label(values_.marks) * Canvas::letter_width,
                             Canvas::text_width(values_.offset));
    const int beside = has_colour_bar() ? margin + bar : chart_.columns.label_width() * Canvas::letter_width / 2;
    const int heading = std::max(Canvas::text_width(chart_.title), Canvas::text_width(chart_.caption()));
    return std::max(right() + beside, margin + std::min(heading, 1200)) + margin;
  }

  [[nodiscard]] double x_of(double fraction) const { return left_ + fraction * size_.width - 0.5; }
  /// For values, which grow upward.
  [[nodiscard]] double y_of(double fraction) const {
    const int padding = chart_.is_line() ? line_padding : 0;
    return bottom() - 1 - padding - fraction * (size_.height - 1 - 2 * padding);
  }
  static int pixel(double place) { return static_cast<int>(std::lround(place)); }

  void draw_line() {
    for (const Tick& tick : values_.marks) canvas_.fill(left_, pixel(y_of(tick.fraction)), size_.width, 1, grid_colour);
    const std::int64_t count = chart_.columns.cells;
    const auto point = [&](std::int64_t column, double value) {
      return Canvas::Point{x_of((static_cast<double>(column) + 0.5) / static_cast<double>(count)),
                           y_of(chart_.scale.fraction(value))};
    };
    const auto has_values = [&](std::int64_t column) {
      return column >= 0 && column < count && chart_.cells[column].count > 0;
    };
    // Where columns hold many elements, their range is a band and their mean a line on top of it.
    const bool dense = chart_.columns.extent >= 8 * count;
    const Colour colour = dense ? band_colour : line_colour;
    for (std::int64_t i = 0; i < count; ++i) {
      const Envelope& envelope = chart_.envelopes[i];
      if (chart_.has_gap(i)) {
        const int x = pixel(point(i, 0).x);
        const int half = std::clamp(static_cast<int>(size_.width / count / 2), 1, 4);
        canvas_.fill(x - half, bottom() - 7, 2 * half + 1, 7, missing_colour);
      }
      if (!has_values(i)) continue;
      const bool is_dot = count <= 100 || (!has_values(i - 1) && !has_values(i + 1) && envelope.low == envelope.high);
      canvas_.line(point(i, envelope.low), point(i, envelope.high), is_dot ? 6 : 1.5, colour);
      if (has_values(i - 1))
        canvas_.line(point(i - 1, chart_.envelopes[i - 1].last), point(i, envelope.first), 1.5, colour);
    }
    for (std::int64_t i = 1; dense && i < count; ++i) {
      if (!has_values(i - 1) || !has_values(i)) continue;
      canvas_.line(point(i - 1, chart_.cells[i - 1].mean), point(i, chart_.cells[i].mean), 1.5, line_colour);
    }
  }

  void draw_image() {
    for (int y = 0; y < size_.height; ++y) {
      for (int x = 0; x < size_.width; ++x) canvas_.fill(left_ + x, top_ + y, 1, 1, chart_.colour_at(x, y, size_));
    }
  }

  void draw_colour_bar() {
    const int left = right() + margin;
    for (int y = 0; y < size_.height; ++y) {
      canvas_.fill(left, bottom() - 1 - y, bar_width, 1, palette(y / (size_.height - 1.0)));
    }
    draw_frame(left, bar_width);
    for (const auto& [fraction, label] : values_.marks) {
      const int y = pixel(y_of(fraction));
      canvas_.fill(left + bar_width, y, tick_length, 1, ink);
      canvas_.text(left + bar_width + label_gap, y - Canvas::letter_height / 2, label, ink);
    }
  }

  void draw_frame(int left, int width) {
    for (const int y : {top_ - 1, bottom()}) canvas_.fill(left - 1, y, width + 2, 1, ink);
    for (const int x : {left - 1, left + width}) canvas_.fill(x, top_, 1, size_.height, ink);
  }

  void draw_axes() {
    draw_frame(left_, size_.width);
    for (const auto& [fraction, label] : left_ticks_) {
      const int y = pixel(chart_.is_line() ? y_of(fraction) : top_ + fraction * size_.height - 0.5);
      canvas_.fill(left_ - 1 - tick_length, y, tick_length, 1, ink);
      canvas_.text(left_ - label_gap - Canvas::text_width(label), y - Canvas::letter_height / 2, label, ink);
    }
    const int label_room = (chart_.columns.label_width() + 3) * Canvas::letter_width;
    for (const auto& [fraction, label] : chart_.columns.ticks(std::min(size_.width / label_room, 10))) {
      const int x = pixel(x_of(fraction));
      canvas_.fill(x, bottom() + 1, 1, tick_length, ink);
      canvas_.text(x + 2 - Canvas::text_width(label) / 2, bottom() + label_gap, label, ink);
    }

    const int header = top_ - line_height - 4;
    canvas_.text(margin, header, chart_.rows.name, faint_ink);
    canvas_.text(chart_.is_line() ? margin : right() + margin, header, values_.offset, faint_ink);
    const int footer = bottom() + label_gap + line_height;
    canvas_.text(right() - Canvas::text_width(chart_.columns.name), footer, chart_.columns.name, faint_ink);
    if (const std::string missing = chart_.missing_caption(); !missing.empty()) {
      canvas_.fill(left_, footer, Canvas::letter_height + 1, Canvas::letter_height + 1, missing_colour);
      canvas_.text(left_ + 2 * Canvas::letter_width, footer, missing, ink);
    }
  }

  const Chart& chart_;
  Size size_;
  Scale::Ticks values_;
  std::vector<Tick> left_ticks_;
  int left_;
  int top_;
  Canvas canvas_;
};

}  // namespace

Size png_size(const Chart& chart) { return chart.is_line() ? Size{1000, 400} : chart.fit({1024, 1024}, {720, 720}); }

std::string draw_png(const Chart& chart) { return Figure(chart).draw(); }

}  // namespace tstore::cli
