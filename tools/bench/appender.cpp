// Single rows through an Appender into a store that syncs, with the last flush counted.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <tstore/tstore.hpp>

namespace tstore {
namespace {

void append_rows(benchmark::State& state) {
  constexpr std::int64_t rows_per_run = 2'000'000;
  const std::filesystem::path path = "appender-bench-" + std::to_string(getpid());
  const Store store = Store::open(path, {.mode = Mode::create_new});
  std::vector<float> row(state.range(0));
  for ([[maybe_unused]] auto run : state) {
    const Tensor log =
        store.create("log", {.shape = Shape{0, std::ssize(row)}, .dtype = DType::float32, .overwrite = true});
    const Appender appender = log.appender();
    for (std::int64_t number = 0; number < rows_per_run; ++number) {
      row[number % row.size()] = static_cast<float>(number);
      appender.append(row);
    }
    appender.close();
    if (log.shape()[0] != rows_per_run || log.read({-1}).to_vector<float>() != row) state.SkipWithError("wrong rows");
  }
  state.SetItemsProcessed(state.iterations() * rows_per_run);
  store.close();
  std::filesystem::remove_all(path);
}

BENCHMARK(append_rows)
    ->Name("appender/float32")
    ->Arg(4)
    ->Arg(16)
    ->Arg(64)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tstore
