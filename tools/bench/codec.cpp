// The zstd codec beside plain zstd at level 1, on one thread, with the checksum that a store computes both ways.
//
// For each contender the counters give the compression ratio and the median speeds, in GB of elements per second.
#include "buffers/codecs/codec.hpp"

#include <benchmark/benchmark.h>

#include <chrono>
#include <functional>

#include "buffers/codecs/zstd_frame.hpp"
#include "buffers/kernels/shuffle.hpp"
#include "mmap/base/checksum.hpp"
#include "tools/bench/codec_data.hpp"

namespace tstore::bench {
namespace {

struct Contender {
  std::string name;
  std::function<std::size_t(Bytes elements, MutableBytes payload)> encode;
  std::function<void(Bytes payload, MutableBytes elements)> decode;
  double ratio = 0;
  std::vector<double> encode_speeds;
  std::vector<double> decode_speeds;
};

/// One frame over the elements as they are.
Contender plain() {
  return {"plain", [](Bytes elements, MutableBytes payload) { return compress_frame(elements, 1, payload).value(); },
          decompress_frame};
}

template <class PlaneStarts>
PlaneStarts planes_in(MutableBytes scratch, DType dtype) {
  PlaneStarts planes{};
  for (std::size_t i = 0; i < item_size(dtype); ++i) planes[i] = &scratch[i * scratch.size() / item_size(dtype)];
  return planes;
}

/// One frame over all the byte planes.
Contender shuffled(DType dtype, MutableBytes scratch) {
  return {"shuffled",
          [=](Bytes elements, MutableBytes payload) {
            shuffle(dtype, elements, {}, planes_in<MutablePlanes>(scratch, dtype));
            return compress_frame(scratch, 1, payload).value();
          },
          [=](Bytes payload, MutableBytes elements) {
            decompress_frame(payload, scratch);
            unshuffle(dtype, planes_in<Planes>(scratch, dtype), {}, elements);
          }};
}

/// With a new encoder for every `chunks_per_write` chunks.
Contender ours(std::string name, DType dtype, std::size_t chunks_per_write) {
  const auto codec = find_codec("zstd");
  const ElementFormat format{.dtype = dtype};
  return {
      std::move(name),
      [=, encoder = std::shared_ptr<Encoder>(), chunks = std::size_t{0}](Bytes elements, MutableBytes payload) mutable {
        if (chunks++ % chunks_per_write == 0) encoder = codec->encoder(format);
        return encoder->encode(elements, payload);
      },
      [=](Bytes payload, MutableBytes elements) { codec->decode(format, payload, elements); }};
}

double gigabytes_per_second(std::size_t bytes, std::chrono::steady_clock::time_point start) {
  return static_cast<double>(bytes) /
         std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

/// Encodes and decodes all of `data`, and returns whether it came back.
bool run_round(Contender& contender, Bytes data, std::size_t chunk_bytes, MutableBytes stored, MutableBytes restored) {
  std::vector<Bytes> payloads(data.size() / chunk_bytes);
  std::ranges::fill(restored, std::byte{0xA5});
  std::uint64_t checksums = 0;
  std::size_t used = 0;

  auto start = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i < payloads.size(); ++i) {
    const MutableBytes room = stored.subspan(used, 2 * chunk_bytes);
    payloads[i] = room.first(contender.encode(data.subspan(i * chunk_bytes, chunk_bytes), room));
    checksums += checksum(payloads[i]);
    used += payloads[i].size();
  }
  contender.encode_speeds.push_back(gigabytes_per_second(data.size(), start));

  start = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i < payloads.size(); ++i) {
    checksums -= checksum(payloads[i]);
    contender.decode(payloads[i], restored.subspan(i * chunk_bytes, chunk_bytes));
  }
  contender.decode_speeds.push_back(gigabytes_per_second(data.size(), start));

  contender.ratio = static_cast<double>(data.size()) / static_cast<double>(used);
  return checksums == 0 && std::memcmp(data.data(), restored.data(), data.size()) == 0;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// The contenders take turns in each iteration, so that a busy moment slows them alike.
void codec(benchmark::State& state, DType dtype, std::vector<std::byte> (*make_data)(Random&)) {
  Random random(1);  // NOLINT(bugprone-random-generator-seed): every run must see the same data.
  const std::vector<std::byte> data = make_data(random);
  const std::size_t chunk_bytes = static_cast<std::size_t>(state.range(0)) << 10;
  std::vector<std::byte> stored(2 * data.size());
  std::vector<std::byte> restored(data.size());
  std::vector<std::byte> scratch(chunk_bytes);
  std::array contenders{plain(), shuffled(dtype, scratch), ours("tstore", dtype, data.size() / chunk_bytes),
                        ours("tstore_first_chunk", dtype, 1)};
  while (state.KeepRunning()) {
    for (Contender& contender : contenders) {
      if (run_round(contender, data, chunk_bytes, stored, restored)) continue;
      state.SkipWithError((contender.name + " did not give the data back").c_str());
      return;
    }
  }
  for (const Contender& contender : contenders) {
    state.counters[contender.name + ".ratio"] = contender.ratio;
    state.counters[contender.name + ".encode"] = median(contender.encode_speeds);
    state.counters[contender.name + ".decode"] = median(contender.decode_speeds);
  }
}

void chunk_sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("KiB")->Arg(64)->Arg(128)->Iterations(9)->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(codec, field, DType::float32, field)->Apply(chunk_sizes);
BENCHMARK_CAPTURE(codec, f32_weights, DType::float32, f32_weights)->Apply(chunk_sizes);
BENCHMARK_CAPTURE(codec, bf16_weights, DType::bfloat16, bf16_weights)->Apply(chunk_sizes);
BENCHMARK_CAPTURE(codec, microscope, DType::uint16, microscope)->Apply(chunk_sizes);
BENCHMARK_CAPTURE(codec, tokens, DType::int32, tokens)->Apply(chunk_sizes);
BENCHMARK_CAPTURE(codec, label_mask, DType::uint16, label_mask)->Apply(chunk_sizes);
BENCHMARK_CAPTURE(codec, repeated_rows, DType::float32, repeated_rows)->Apply(chunk_sizes);

}  // namespace
}  // namespace tstore::bench
