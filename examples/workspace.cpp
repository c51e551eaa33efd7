// Finds the median of each row of a float16 tensor, taking each row's scratch memory from a file-backed workspace.
//
//   workspace FOLDER    makes FOLDER/readings.tstore, and keeps its scratch files in FOLDER
#include <algorithm>
#include <iostream>
#include <numeric>

#include <tstore/tstore.hpp>

namespace {

constexpr std::int64_t rows = 4;
constexpr std::int64_t columns = 1001;

/// Row r counts up from r, so its median is r + 500.
tstore::Tensor make_readings(const tstore::Store& store) {
  auto readings =
      store.create("readings", {.shape = {rows, columns}, .dtype = tstore::DType::float16, .overwrite = true});
  std::vector<float> values(columns);
  for (std::int64_t row = 0; row < rows; ++row) {
    std::iota(values.begin(), values.end(), static_cast<float>(row));
    readings.write({row}, values);
  }
  return readings;
}

float median(const tstore::Tensor& readings, std::int64_t row, const tstore::Workspace& workspace) {
  const tstore::Workspace::Scope scope(workspace);
  const tstore::Buffer scratch = scope.allocate(tstore::DType::float32, columns);
  readings.read_into({row}, scratch);
  const std::span<float> values = scratch.span<float>();
  std::ranges::nth_element(values, values.begin() + columns / 2);
  return values[columns / 2];
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: workspace FOLDER\n";
    return 2;
  }
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder);
  const auto store = tstore::Store::open(folder / "readings.tstore", {.mode = tstore::Mode::create_if_missing});
  const tstore::Tensor readings = make_readings(store);

  const tstore::Workspace workspace({.folder = folder});
  std::cout << "medians:";
  for (std::int64_t row = 0; row < rows; ++row) std::cout << ' ' << median(readings, row, workspace);

  const tstore::MemoryDump dump = workspace.dump();
  std::cout << '\n' << workspace.generation() << " scopes used at most " << dump.stats.peak_bytes_in_use << " bytes\n";
  for (const tstore::BinSummary& bin : dump.bins) {
    if (bin.total_chunks_in_bin == 0) continue;
    std::cout << "bin " << bin.bin << ": " << bin.total_bytes_in_use << " of " << bin.total_bytes_in_bin
              << " bytes in use\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
