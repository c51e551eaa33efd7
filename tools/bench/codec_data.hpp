// Synthetic data for the codec benchmark: 16 MiB of each kind, the same in every run.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

#include <tstore/dtype.hpp>

#include "mmap/base/wire.hpp"

namespace tstore::bench {

using Random = std::mt19937_64;

/// The bytes of element(0), element(1)...
template <class T, class Function>
std::vector<std::byte> generate(Function element) {
  std::vector<std::byte> bytes(std::size_t{16} << 20);
  for (std::size_t i = 0; i < bytes.size() / sizeof(T); ++i)
    store_at(&bytes[i * sizeof(T)], static_cast<T>(element(i)));
  return bytes;
}

/// A smooth wave near 280, with noise of 0.05.
inline std::vector<std::byte> field(Random& random) {
  std::normal_distribution noise(0.0, 0.05);
  return generate<float>([&](std::size_t i) {
    const std::size_t row = i / 2048;
    const double wave = std::sin(static_cast<double>(i % 2048) / 150) * std::cos(static_cast<double>(row) / 200);
    return 280 + 15 * wave + noise(random);
  });
}

inline std::vector<std::byte> f32_weights(Random& random) {
  std::normal_distribution weight(0.0F, 0.02F);
  return generate<float>([&](std::size_t) { return weight(random); });
}

inline std::vector<std::byte> bf16_weights(Random& random) {
  std::normal_distribution weight(0.0F, 0.02F);
  return generate<std::uint16_t>(
      [&](std::size_t) { return (std::bit_cast<std::uint32_t>(weight(random)) + 0x8000) >> 16; });
}

/// Images 2048 pixels wide, with one round cell of random size and place in each square of 128.
class Cells {
 public:
  struct Pixel {
    std::size_t cell;
    double radii_squared;  ///< The distance from the cell's centre.
  };

  explicit Cells(Random& random) {
    std::uniform_real_distribution centre(44.0, 84.0);
    std::uniform_real_distribution radius(8.0, 20.0);
    for (Cell& cell : cells_) cell = {centre(random), centre(random), radius(random)};
  }

  [[nodiscard]] Pixel at(std::size_t i) const {
    const std::size_t index = i / (2048 * 128) * 16 + i % 2048 / 128;
    const Cell& cell = cells_.at(index);
    const double x = (static_cast<double>(i % 128) - cell.x) / cell.radius;
    const double y = (static_cast<double>(i / 2048 % 128) - cell.y) / cell.radius;
    return {index, x * x + y * y};
  }

 private:
  struct Cell {
    double x, y, radius;
  };
  std::array<Cell, 512> cells_;
};

/// Gaussian blobs with Poisson noise, on a camera's offset of 100.
inline std::vector<std::byte> microscope(Random& random) {
  const Cells cells(random);
  return generate<std::uint16_t>([&](std::size_t i) {
    return 100 + std::poisson_distribution(20 + 800 * std::exp(-cells.at(i).radii_squared / 2))(random);
  });
}

inline std::vector<std::byte> label_mask(Random& random) {
  const Cells cells(random);
  return generate<std::uint16_t>([&](std::size_t i) {
    const Cells::Pixel pixel = cells.at(i);
    return pixel.radii_squared < 4 ? pixel.cell + 1 : 0;
  });
}

/// Independent draws from 50,257 ids, by Zipf's law with exponent 1.1.
inline std::vector<std::byte> tokens(Random& random) {
  std::discrete_distribution id(50257, 0.5, 50257.5, [](double rank) { return std::pow(rank, -1.1); });
  return generate<std::int32_t>([&](std::size_t) { return id(random); });
}

/// Rows of 768 weights, each one of three.
inline std::vector<std::byte> repeated_rows(Random& random) {
  constexpr std::size_t columns = 768;
  std::normal_distribution weight(0.0F, 0.02F);
  std::vector<float> rows(3 * columns);
  std::ranges::generate(rows, [&] { return weight(random); });
  std::size_t row = 0;
  return generate<float>([&](std::size_t i) {
    if (i % columns == 0) row = random() % 3;
    return rows[row * columns + i % columns];
  });
}

}  // namespace tstore::bench
