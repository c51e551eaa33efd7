// Pixels to draw on, with smooth lines and lettering.
#pragma once

#include <string_view>

#include "tools/cli/plot/scales.hpp"

namespace tstore::cli {

/// Whole coordinates are the centres of pixels, and y runs downward. What falls outside is not drawn.
class Canvas {
 public:
  struct Point {
    double x;
    double y;
  };
  static constexpr int letter_width = 11;
  static constexpr int letter_height = 12;

  /// White.
  Canvas(int width, int height) : width_(width), height_(height), pixels_(width * height, {255, 255, 255}) {}

  void fill(int x, int y, int width, int height, Colour colour);
  /// With round ends.
  void line(Point from, Point to, double thickness, Colour colour);
  /// From its top left corner. A character beyond ASCII is an empty box.
  void text(int x, int y, std::string_view text, Colour colour);
  [[nodiscard]] static int text_width(std::string_view text);

  /// The bytes of a PNG file.
  [[nodiscard]] std::string png() const;

 private:
  int width_;
  int height_;
  std::vector<Colour> pixels_;
};

}  // namespace tstore::cli
