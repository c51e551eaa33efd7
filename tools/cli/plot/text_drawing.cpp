// A chart as text: a line in Braille dots, and an image in coloured half blocks or, without colours, in characters.
#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>

#include "mmap/base/text.hpp"
#include "tools/cli/plot/drawing.hpp"
#include "tools/cli/terminal.hpp"

namespace tstore::cli {
namespace {

constexpr std::string_view shades = " .:-=+*#%@";
constexpr std::string_view reset = "\x1b[0m";
/// The title, the caption, the axis, its labels, the legend and the next prompt.
constexpr int other_lines = 8;
constexpr Size dots_per_character{2, 4};

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool shows_colours() { return takes_escapes(STDOUT_FILENO) && environment("NO_COLOR").empty(); }

/// The nearest in the 256-colour table's cube of six levels, or among its greys.
int table_index(Colour colour) {
  const int grey = std::clamp(((colour[0] + colour[1] + colour[2]) / 3 - 3) / 10, 0, 23);
  int cube = 0;
  int cube_error = 0;
  int grey_error = 0;
  for (const int value : colour) {
    const int level = value < 48 ? 0 : std::max((value - 35) / 40, 1);
    const int shown = level == 0 ? 0 : 55 + 40 * level;
    cube = 6 * cube + level;
    cube_error += (value - shown) * (value - shown);
    grey_error += (value - 8 - 10 * grey) * (value - 8 - 10 * grey);
  }
  return grey_error < cube_error ? 232 + grey : 16 + cube;
}

enum class Layer { foreground = 38, background = 48 };

std::string escape(Layer layer, Colour colour) {
  const std::string_view depth = environment("COLORTERM");
  if (depth != "truecolor" && depth != "24bit")
    return fmt::format("\x1b[{};5;{}m", static_cast<int>(layer), table_index(colour));
  return fmt::format("\x1b[{};2;{};{};{}m", static_cast<int>(layer), colour[0], colour[1], colour[2]);
}

std::string painted(std::string_view text, Colour colour) {
  return shows_colours() ? fmt::format("{}{}{}", escape(Layer::foreground, colour), text, reset) : std::string(text);
}

/// Which of `count` equal parts holds the fraction.
int part_at(double fraction, int count) { return std::clamp(static_cast<int>(fraction * count), 0, count - 1); }

char shade(double fraction) { return shades[part_at(fraction, shades.size())]; }

/// The inside of the axes, in lines of `width` characters.
struct Body {
  int width;
  std::vector<std::string> lines;
  /// Their fractions run from the top.
  std::vector<Tick> ticks;
  /// The characters of the lower axis.
  std::vector<std::string> axis = std::vector<std::string>(width, "─");
};

Body line_body(const Chart& chart, Size size, std::vector<Tick> ticks) {
  Body body{size.width / dots_per_character.width, std::vector<std::string>(size.height / dots_per_character.height),
            std::move(ticks)};
  const auto y_of = [&](double fraction) { return static_cast<int>(std::lround((1 - fraction) * (size.height - 1))); };
  for (Tick& tick : body.ticks) tick.fraction = (y_of(tick.fraction) + 0.5) / size.height;

  std::vector<std::uint8_t> dots(body.width * body.lines.size());
  const auto join = [&](int x0, double from, int x1, double to) {
    constexpr std::array<std::array<std::uint8_t, 2>, 4> bits{{{1, 8}, {2, 16}, {4, 32}, {64, 128}}};
    const int y0 = y_of(chart.scale.fraction(from));
    const int y1 = y_of(chart.scale.fraction(to));
    const int steps = std::max({x1 - x0, std::abs(y1 - y0), 1});
    for (int i = 0; i <= steps; ++i) {
      const auto x = std::lround(x0 + 1.0 * (x1 - x0) * i / steps);
      const auto y = std::lround(y0 + 1.0 * (y1 - y0) * i / steps);
      dots[y / 4 * body.width + x / 2] |= bits[y % 4][x % 2];
    }
  };
  const auto count = static_cast<int>(chart.columns.cells);
  const auto x_of = [&](int column) { return part_at((column + 0.5) / count, size.width); };
  for (int i = 0; i < count; ++i) {
    if (chart.has_gap(i)) body.axis[x_of(i) / 2] = painted("?", missing_colour);
    if (chart.cells[i].count == 0) continue;
    const Envelope& envelope = chart.envelopes[i];
    join(x_of(i), envelope.low, x_of(i), envelope.high);
    if (i > 0 && chart.cells[i - 1].count > 0) join(x_of(i - 1), chart.envelopes[i - 1].last, x_of(i), envelope.first);
  }
  for (std::size_t i = 0; i < dots.size(); ++i) {
    // U+2800 plus the dots, in UTF-8.
    const std::string braille{'\xe2', static_cast<char>(0xa0 | dots[i] >> 6),
                              static_cast<char>(0x80 | (dots[i] & 0x3f))};
    body.lines[i / body.width] += dots[i] == 0 ? " " : braille;
  }
  return body;
}

Body colour_body(const Chart& chart, Size size) {
  Body body{size.width, std::vector<std::string>((size.height + 1) / 2), chart.rows.ticks(size.height / 6)};
  for (Tick& tick : body.ticks) tick.fraction *= size.height / (2.0 * static_cast<double>(body.lines.size()));
  for (int y = 0; y < size.height; y += 2) {
    std::string& line = body.lines[y / 2];
    for (int x = 0; x < size.width; ++x) {
      if (y + 1 < size.height) line += escape(Layer::background, chart.colour_at(x, y + 1, size));
      line.append(escape(Layer::foreground, chart.colour_at(x, y, size))).append("▀");
    }
    line += reset;
  }
  return body;
}

Body shade_body(const Chart& chart, Size size) {
  Body body{size.width, std::vector<std::string>(size.height), chart.rows.ticks(size.height / 3)};
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const auto [red, green, blue] = chart.plain_colour_at(x, y, size);
      const double level = chart.has_colours() ? (0.3 * red + 0.59 * green + 0.11 * blue) / 255
                                               : chart.scale.fraction(chart.cell_at(x, y, size)[0].mean);
      body.lines[y] += chart.missing_at(x, y, size) > 0 ? '?' : shade(level);
    }
  }
  return body;
}

std::string with_axes(const Chart& chart, Body body) {
  const int margin = longest_label(body.ticks);
  std::vector<std::string> labels(body.lines.size());
  for (const Tick& tick : body.ticks) labels[part_at(tick.fraction, static_cast<int>(labels.size()))] = tick.label;
  std::string text;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    text += fmt::format("{:>{}} {}{}", labels[i], margin, labels[i].empty() ? "│" : "┤", body.lines[i]);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }

  std::string below;
  for (const auto& [fraction, label] :
       chart.columns.ticks(std::min(body.width / (chart.columns.label_width() + 3), 10))) {
    const int x = part_at(fraction, body.width);
    const int length = static_cast<int>(label.size());
    const int start = std::max(margin + 2 + std::min(x - length / 2, body.width - length), 0);
    if (!below.empty() && start <= std::ssize(below)) continue;
    below.append(start - below.size(), ' ').append(label);
    if (body.axis[x] == "─") body.axis[x] = "┬";
  }
  text.append(margin + 1, ' ').append("└");
  for (const std::string& character : body.axis) text += character;
  return fmt::format("{}\n{}\n", text, below);
}

std::string legend(const Chart& chart) {
  std::string text;
  const auto add = [&](const std::string& part) { text.append(text.empty() ? "" : "   ").append(part); };
  if (!chart.is_line() && !chart.has_colours() && chart.summary.finite_count() > 0) {
    std::string ramp = shows_colours() ? "" : fmt::format("[{}]", shades);
    for (int i = 0; shows_colours() && i < 16; ++i) ramp += painted("█", palette(i / 15.0));
    const Scale& scale = chart.scale;
    const int digits =
        6 + std::max(static_cast<int>(std::log10(std::max(-scale.low, scale.high) / (scale.high - scale.low))), 0);
    add(fmt::format("{0:.{3}g} {1} {2:.{3}g}", scale.low, ramp, scale.high, digits));
  }
  if (const std::string missing = chart.missing_caption(); !missing.empty()) {
    add(fmt::format("{} {}", painted(shows_colours() && !chart.is_line() ? "█" : "?", missing_colour), missing));
  }
  if (!chart.rows.name.empty()) add("down: " + escape_unprintable(chart.rows.name));
  if (!chart.columns.name.empty()) add("across: " + escape_unprintable(chart.columns.name));
  return text.empty() ? text : text + '\n';
}

}  // namespace

Size text_size(const Chart& chart) {
  const auto [columns, rows] = terminal_size(STDOUT_FILENO);
  const int width = std::max(columns - 3 - (chart.is_line() ? Scale::max_label : chart.rows.label_width()), 16);
  const int height = std::max(rows - other_lines, 8);
  if (chart.is_line()) return {width * dots_per_character.width, std::min(height, 16) * dots_per_character.height};
  // A character is about twice as high as it is wide.
  if (shows_colours()) return chart.fit({width, 2 * height}, {std::min(width, 64), std::min(2 * height, 40)});
  const Size size = chart.fit({width / 2, height}, {std::min(width / 2, 32), std::min(height, 20)});
  return {2 * size.width, size.height};
}

std::string draw_text(const Chart& chart, Size size) {
  const std::string heading = fmt::format("{}\n{}\n", escape_unprintable(chart.title), chart.caption());
  if (!chart.is_line()) {
    return heading + with_axes(chart, shows_colours() ? colour_body(chart, size) : shade_body(chart, size)) +
           legend(chart);
  }
  const auto [ticks, offset] =
      chart.summary.finite_count() > 0 ? chart.scale.ticks(std::max(size.height / 10, 4)) : Scale::Ticks();
  return heading + (offset.empty() ? "" : offset + '\n') + with_axes(chart, line_body(chart, size, ticks)) +
         legend(chart);
}

}  // namespace tstore::cli
