#include "tools/cli/plot/canvas.hpp"

#include <png.h>

#include <algorithm>
#include <cmath>

#include "mmap/base/fail.hpp"

namespace tstore::cli {
namespace {

/// The strokes of each character from the space on, so that no font need be installed. A stroke is a run of points,
/// each the digits x (0 to 4) and y (0 at the top, 6 on the baseline).
// clang-format off
constexpr std::array<std::string_view, 96> glyphs{
    "", "2024 26", "1011 3031", "1016 3036 0242 0444",  // space ! " #
    "4111021333443505 2026", "0541 0010110100 3545463635", "4612112031320405162644", "2021",  // $ % & '
    "30222537", "10222517", "2125 0244 0442", "2125 0343",  // ( ) * +
    "252617", "0343", "26", "0640",  // , - . /
    "103041453616050110", "112026 1636", "01103041420646", "011030414233 23334445361605",  // 0 1 2 3
    "36300444", "400002324345361605", "30200205163645443303", "004016",  // 4 5 6 7
    "103041423313020110 1304051636454433", "16264441301001021343", "22 26", "22 252617",  // 8 9 : ;
    "410345", "0242 0444", "014305", "01103041422324 26",  // < = > ?
    "4424224244 4241301001051636", "062046 1434", "06003041423303 3344453606", "4130100105163645",  // @ A B C
    "00063645413000", "40000646 0333", "400006 0333", "41301001051636454323",  // D E F G
    "0006 4046 0343", "1030 2026 1636", "4045361605", "0006 4004 1346",  // H I J K
    "000646", "0600234046", "06004640", "103041453616050110",  // L M N O
    "06003041423303", "103041453616050110 2447", "06003041423303 2346", "413010010213334445361605",  // P Q R S
    "0040 2026", "000516364540", "002640", "0016223640",  // T U V W
    "0046 4006", "002340 2326", "00400646", "30101737",  // X Y Z [
    "0046", "10303717", "022042", "0747",  // backslash ] ^ _
    "1021", "12324346 441405163645", "0006 023243453606", "421203051646",  // ` a b c
    "4046 421203051646", "044443321203051646", "40302126 1242", "42473818 421203051646",  // d e f g
    "0006 02324346", "20 122226 1636", "30 2232372818", "0006 4204 2346",  // h i j k
    "102026 1636", "0602324346 2226", "0602324346", "123243453616050312",  // l m n o
    "0208 023243453606", "4248 421203051646", "1216 132242", "4212031434453606",  // p q r s
    "10152646 0232", "0205164642", "022642", "0216233642",  // t u v w
    "0246 4206", "0226 421808", "02420646", "30212213242637",  // x y z {
    "2027", "10212233242617", "03123443", "0040460600",  // | } ~ box
};
// clang-format on

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; }

}  // namespace

void Canvas::fill(int x, int y, int width, int height, Colour colour) {
  for (int row = std::max(y, 0); row < std::min(y + height, height_); ++row) {
    for (int column = std::max(x, 0); column < std::min(x + width, width_); ++column) {
      pixels_[row * width_ + column] = colour;
    }
  }
}

void Canvas::line(Point from, Point to, double thickness, Colour colour) {
  const double reach = (thickness + 1) / 2;
  const auto pixels_near = [&](double a, double b, int size) {
    return std::pair(std::max(static_cast<int>(std::min(a, b) - reach), 0),
                     std::min(static_cast<int>(std::max(a, b) + reach) + 1, size));
  };
  const auto [left, right] = pixels_near(from.x, to.x, width_);
  const auto [top, bottom] = pixels_near(from.y, to.y, height_);
  const Point along{to.x - from.x, to.y - from.y};
  const double length_squared = std::max(along.x * along.x + along.y * along.y, 1e-9);
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; ++x) {
      const Point here{x - from.x, y - from.y};
      const double nearest = std::clamp((here.x * along.x + here.y * along.y) / length_squared, 0.0, 1.0);
      const double cover = reach - std::hypot(here.x - nearest * along.x, here.y - nearest * along.y);
      Colour& pixel = pixels_[y * width_ + x];
      if (cover > 0) pixel = blend(pixel, colour, std::min(cover, 1.0));
    }
  }
}

void Canvas::text(int x, int y, std::string_view text, Colour colour) {
  for (const char byte : text) {
    if (!starts_character(byte)) continue;
    std::string_view strokes = glyphs[std::min<std::size_t>(static_cast<unsigned char>(byte - ' '), glyphs.size() - 1)];
    while (!strokes.empty()) {
      const std::string_view stroke = strokes.substr(0, strokes.find(' '));
      strokes.remove_prefix(std::min(stroke.size() + 1, strokes.size()));
      const auto point = [&](std::size_t i) {
        return Point{x + 1.75 * (stroke[i] - '0'), y + 2.0 * (stroke[i + 1] - '0')};
      };
      if (stroke.size() == 2) line(point(0), point(0), 2.4, colour);
      for (std::size_t i = 2; i < stroke.size(); i += 2) line(point(i - 2), point(i), 1.3, colour);
    }
    x += letter_width;
  }
}

int Canvas::text_width(std::string_view text) {
  return letter_width * static_cast<int>(std::ranges::count_if(text, starts_character));
}

std::string Canvas::png() const {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width_),
                  .height = static_cast<png_uint_32>(height_),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels_.data(), 0, nullptr) == 0) {
    fail<IoError>("cannot encode the picture: {}", image.message);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace tstore::cli
