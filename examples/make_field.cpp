// Writes the demo's data, a smooth float32 field with noise, as a .npy file. It does not use tstore, so that the demo
// can check tstore's results against it.
//
//   make_field OUT SIDE                    a cube of SIDE^3 values
//   make_field OUT SIDE START STOP VALUE   the same, with VALUE in [START:STOP, START:STOP, START:STOP]
#include <cmath>
#include <fstream>
#include <iostream>
#include <random>
#include <string>
#include <vector>

namespace {

std::string npy_header(int side) {
  constexpr std::size_t header_bytes = 128;
  const std::string extent = std::to_string(side);
  std::string header = std::string("\x93NUMPY\x01") + '\0' + static_cast<char>(header_bytes - 10) + '\0';
  header += "{'descr': '<f4', 'fortran_order': False, 'shape': (" + extent + ", " + extent + ", " + extent + "), }";
  header.resize(header_bytes - 1, ' ');
  return header + '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 6) {
    std::cerr << "usage: make_field OUT SIDE [START STOP VALUE]\n";
    return 2;
  }
  const int side = std::stoi(argv[2]);
  const int start = argc == 6 ? std::stoi(argv[3]) : 0;
  const int stop = argc == 6 ? std::stoi(argv[4]) : 0;
  const float value = argc == 6 ? std::stof(argv[5]) : 0;
  const auto in_box = [&](int position) { return start <= position && position < stop; };

  std::vector<float> wave(side);
  for (int i = 0; i < side; ++i) wave[i] = std::sin(static_cast<float>(i) / 40);
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): every run must give the same field.

  std::ofstream file(argv[1], std::ios::binary);
  file << npy_header(side);
  std::vector<float> plane(static_cast<std::size_t>(side) * side);
  for (int z = 0; z < side; ++z) {
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < side; ++x) {
        const float noise = static_cast<float>(random() % 4096) / 40960;
        const float natural = 280 + 5 * (wave[z] + wave[y] + wave[x]) + noise;
        plane[y * side + x] = in_box(z) && in_box(y) && in_box(x) ? value : natural;
      }
    }
    file.write(reinterpret_cast<const char*>(plane.data()), std::ssize(plane) * std::streamsize{sizeof(float)});
  }
  file.close();
  if (!file) throw std::runtime_error(std::string("cannot write ") + argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
