// The copy and conversion kernels, each beside memcpy or the loop that one would write without them.
#include <benchmark/benchmark.h>

#include <functional>
#include <random>
#include <string>

#include "buffers/view/copy.hpp"

namespace tstore {
namespace {

using enum DType;

/// Small whole numbers, which every type holds, in memory that has been touched.
View filled(DType dtype, const Shape& shape) {
  View view = View::allocate(dtype, shape);
  view.assign(std::vector<std::uint8_t>(shape[shape.size() - 1], 3));
  return view;
}

template <class Work>
void measure(benchmark::State& state, std::int64_t output_bytes, const Work& work) {
  for ([[maybe_unused]] const auto iteration : state) {
    work();
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * output_bytes);
}

/// Two views of one shape with two axes.
struct Job {
  View from;
  View to;
};

template <class From, class To>
void copy_by_loop(const Job& job) {
  const std::byte* from = job.from.data();
  std::byte* to = job.to.mutable_data();
  const CopyAxis rows{job.to.shape()[0], job.from.strides()[0], job.to.strides()[0]};
  const CopyAxis columns{job.to.shape()[1], job.from.strides()[1], job.to.strides()[1]};
  for (std::int64_t row = 0; row < rows.count; ++row) {
    for (std::int64_t column = 0; column < columns.count; ++column) {
      From value;
      std::memcpy(&value, from + row * rows.from_stride + column * columns.from_stride, sizeof value);
      const auto converted = static_cast<To>(value);
      std::memcpy(to + row * rows.to_stride + column * columns.to_stride, &converted, sizeof converted);
    }
  }
}

void copy_by_memcpy(const Job& job) {
  const std::byte* from = job.from.data();
  std::byte* to = job.to.mutable_data();
  const CopyAxis rows{job.to.shape()[0], job.from.strides()[0], job.to.strides()[0]};
  const std::int64_t width = job.to.nbytes() / rows.count;
  for (std::int64_t row = 0; row < rows.count; ++row) {
    std::memcpy(to + row * rows.to_stride, from + row * rows.from_stride, width);
  }
}

void copy_by_assign(const Job& job) { job.to.assign(job.from, Cast::saturate); }

void compare(const std::string& name, const char* peer_name, void (*peer)(const Job&),
             const std::function<Job()>& make_job) {
  for (const auto& [contender, copy] : {std::pair("tstore", &copy_by_assign), std::pair(peer_name, peer)}) {
    benchmark::RegisterBenchmark(("kernels/" + name + "/" + contender).c_str(),
                                 [=, run = copy](benchmark::State& state) {
                                   const Job job = make_job();
                                   measure(state, job.to.nbytes(), [&] { run(job); });
                                 });
  }
}

/// A job whose destination is new and packed.
Job packing(const View& from, DType dtype) { return {from, filled(dtype, from.shape())}; }

template <class T>
void compare_layouts() {
  constexpr DType dtype = dtype_of<T>;
  constexpr std::int64_t count = 65536 / sizeof(T);
  const auto add = [](const std::string& name, const std::function<Job()>& make_job) {
    compare(name + "/" + std::string(to_string(dtype)), "loop", copy_by_loop<T, T>, make_job);
  };
  for (const std::int64_t step : {-1, 2, 3, 4, 7}) {
    const auto stepped = [=] { return filled(dtype, {1, count * std::abs(step)}).slice(1, {.step = step}); };
    add("from_step_" + std::to_string(step), [=] { return packing(stepped(), dtype); });
    add("to_step_" + std::to_string(step), [=] { return Job{filled(dtype, {1, count}), stepped()}; });
  }
  add("fill", [] { return packing(View(T{3}).broadcast_to({1, count}), dtype); });
  for (const std::int64_t side : {256, 264, 4096}) {
    add("transpose_" + std::to_string(side), [=] { return packing(filled(dtype, {side, side}).transpose(), dtype); });
  }
  add("hwc_to_chw", [] { return packing(filled(dtype, {count / 4, 3}).transpose(), dtype); });
  add("chw_to_hwc", [] { return packing(filled(dtype, {3, count / 4}).transpose(), dtype); });
}

template <class From, class To>
void compare_cast() {
  compare("cast/" + std::string(to_string(dtype_of<From>)) + "_to_" + std::string(to_string(dtype_of<To>)), "loop",
          copy_by_loop<From, To>, [] {
            return packing(filled(dtype_of<From>, {1, 32768}), dtype_of<To>);
          });
}

void compare_runs() {
  for (const std::int64_t bytes : {64 << 10, 1 << 20, 128 << 20}) {
    compare("contiguous/" + std::to_string(bytes), "memcpy", copy_by_memcpy, [=] {
      return packing(filled(uint8, {1, bytes}), uint8);
    });
  }
  for (const std::int64_t width : {32, 64, 100, 256}) {
    const Shape chunk{65536 / width, width};
    const auto window = [=] { return filled(uint8, {chunk[0], 4160}).crop({{0, 0}, chunk}); };
    compare("rows_into_chunk/" + std::to_string(width), "memcpy", copy_by_memcpy,
            [=] { return packing(window(), uint8); });
    compare("rows_from_chunk/" + std::to_string(width), "memcpy", copy_by_memcpy, [=] {
      return Job{filled(uint8, chunk), window()};
    });
  }
}

/// Random blocks of a table that no cache holds.
void gather(benchmark::State& state, bool by_kernel) {
  const std::int64_t width = state.range(0);
  const View table = filled(uint8, {256, 1 << 20});
  const View output = filled(uint8, {std::min<std::int64_t>(1 << 20, (64 << 20) / width), width});
  std::mt19937_64 random(width);
  std::vector<std::int64_t> offsets(output.shape()[0]);
  for (std::int64_t& offset : offsets) offset = static_cast<std::int64_t>(random() % (table.size() / width)) * width;
  const BlockCopy copy({{uint8}, {uint8}}, std::array{CopyAxis{width, 1, 1}});
  std::byte* to = output.mutable_data();
  measure(state, output.nbytes(), [&] {
    if (by_kernel) {
      copy.run_indexed(table.data(), {.list = offsets.data()}, to, {.stride = width}, std::ssize(offsets));
    } else {
      for (std::size_t i = 0; i < offsets.size(); ++i) std::memcpy(to + i * width, table.data() + offsets[i], width);
    }
  });
}

/// One chunk to or from each part in turn of an array that no cache holds.
void sweep_chunks(benchmark::State& state, bool into_array, bool by_kernel) {
  const std::int64_t width = state.range(0);
  const View array = filled(uint8, {8192, 16000});
  const View chunk = filled(uint8, {65536 / width, width});
  const Shape places{array.shape()[0] / chunk.shape()[0], array.shape()[1] / width};
  std::int64_t turn = 0;
  measure(state, chunk.nbytes(), [&] {
    const Shape origin{turn / places[1] % places[0] * chunk.shape()[0], turn % places[1] * width};
    const View part = array.crop({origin, chunk.shape()});
    (by_kernel ? copy_by_assign : copy_by_memcpy)(into_array ? Job{chunk, part} : Job{part, chunk});
    ++turn;
  });
}

void prepare(benchmark::State& state) {
  const std::array<CopyAxis, 3> axes{{{16, 4096, 1 << 22}, {32, 128, 4096}, {32, 4, 4}}};
  for ([[maybe_unused]] const auto iteration : state) {
    BlockCopy copy({{float32}, {float32}}, axes);
    benchmark::DoNotOptimize(&copy);
  }
}

[[maybe_unused]] const bool registered = [] {
  benchmark::RegisterBenchmark("kernels/prepare_block_copy", prepare);
  compare_runs();
  compare_layouts<std::uint8_t>();
  compare_layouts<std::uint16_t>();
  compare_layouts<float>();
  compare_layouts<double>();
  compare("hwc_to_chw/uint8_to_float32", "loop", copy_by_loop<std::uint8_t, float>, [] {
    return packing(filled(uint8, {16384, 3}).transpose(), float32);
  });
  compare_cast<std::uint8_t, float>();
  compare_cast<float, std::uint8_t>();
  compare_cast<std::int16_t, float>();
  compare_cast<float, std::int16_t>();
  compare_cast<Float16, float>();
  compare_cast<float, Float16>();
  compare_cast<double, Float16>();
  compare_cast<BFloat16, float>();
  compare_cast<float, BFloat16>();
  compare_cast<Float8E4M3FN, float>();
  compare_cast<float, Float8E4M3FN>();
  compare_cast<double, float>();
  compare_cast<float, double>();
  compare_cast<std::int64_t, std::int32_t>();
  compare_cast<std::uint16_t, std::int64_t>();
  for (const bool by_kernel : {true, false}) {
    for (const bool into_array : {true, false}) {
      const std::string name = into_array ? "kernels/chunks_into_array/" : "kernels/chunks_from_array/";
      benchmark::RegisterBenchmark((name + (by_kernel ? "tstore" : "memcpy")).c_str(), sweep_chunks, into_array,
                                   by_kernel)
          ->RangeMultiplier(2)
          ->Range(32, 512);
    }
    benchmark::RegisterBenchmark(by_kernel ? "kernels/gather/tstore" : "kernels/gather/memcpy", gather, by_kernel)
        ->Arg(4)
        ->Arg(64)
        ->Arg(256)
        ->Arg(3072);
  }
  return true;
}();

}  // namespace
}  // namespace tstore
