#include "buffers/codecs/zstd_codec.hpp"

#include <algorithm>

#include "buffers/codecs/packed_plane.hpp"
#include "buffers/codecs/plane_compressor.hpp"
#include "buffers/codecs/run_plane.hpp"
#include "buffers/codecs/sampling.hpp"
#include "buffers/codecs/zstd_frame.hpp"
#include "buffers/kernels/shuffle.hpp"
#include "mmap/base/per_thread.hpp"

namespace tstore {
namespace {

/// The numbers are part of the stored format.
enum class Filter : std::uint8_t { none = 0, differences = 1, differences_in_rows = 2 };
/// A longer chunk is coded in blocks, which bounds the working memory of a thread, zstd's included.
constexpr std::size_t block_bytes = max_plane_bytes;

template <class Span>
Span block_at(Span elements, std::size_t offset) {
  return elements.subspan(offset, std::min(block_bytes, elements.size() - offset));
}

/// Room for the planes of one block. Only the pages that are used take memory.
class PlaneScratch {
 public:
  MutablePlanes planes(std::size_t plane_count, std::size_t plane_bytes) {
    // The gap keeps planes whose length is a power of two out of each other's cache sets.
    const std::size_t stride = (plane_bytes / cache_line + 1) * cache_line + plane_slack;
    MutablePlanes planes{};
    for (std::size_t i = 0; i < plane_count; ++i) planes[i] = bytes_.data() + i * stride;
    return planes;
  }

 private:
  static constexpr std::size_t cache_line = 64;
  alignas(cache_line) std::array<std::byte, block_bytes + max_planes*(cache_line + plane_slack)> bytes_;
};

class ZstdEncoder final : public Encoder {
 public:
  ZstdEncoder(const ElementFormat& format, std::optional<int> level)
      : dtype_(format.dtype),
        plane_count_(item_size(dtype_)),
        level_(level),
        is_read_in_parts_(format.is_read_in_parts),
        surveyor_(dtype_, format.row_length) {}

  std::size_t encode(Bytes elements, MutableBytes payload) override {
    PayloadWriter out(payload);
    for (std::size_t at = 0; at < elements.size(); at += block_bytes) encode_block(block_at(elements, at), out);
    return payload.size() - out.rest().size();
  }

 private:
  void encode_block(Bytes elements, PayloadWriter& out) {
    surveyor_.survey(elements);
    // Starting from the first element, and not from zero, lets the high planes of small differences be constant.
    const Differences differences{elements.first(surveyor_.lag() > 0 ? plane_count_ : 0), surveyor_.lag(),
                                  surveyor_.restart()};
    const bool in_rows = differences.row_length > 0;
    out.field(in_rows ? Filter::differences_in_rows : differences.lag > 0 ? Filter::differences : Filter::none);
    if (differences.lag > 0) out.field(static_cast<std::uint32_t>(in_rows ? differences.row_length : differences.lag));
    out.raw(differences.base);

    const std::size_t count = elements.size() / plane_count_;
    const auto scratch = per_thread<PlaneScratch>();
    const MutablePlanes planes = scratch->planes(plane_count_, count);
    shuffle(dtype_, elements, differences, planes);
    // Repeated elements show in every plane, and in the noisiest they are least likely to be chance.
    const auto samples = surveyor_.planes();
    const auto noisiest = std::ranges::max_element(samples, {}, &PlaneSample::entropy) - samples.begin();
    const bool repeats = has_repeats({planes[noisiest], count});
    const SpareBits spare(surveyor_, is_read_in_parts_);
    for (std::size_t i = 0; i < plane_count_; ++i)
      compressors_[i].compress({planes[i], count}, {samples[i], surveyor_.sample_number(), spare, repeats}, level_,
                               out);
  }

  DType dtype_;
  std::size_t plane_count_;
  std::optional<int> level_;
  bool is_read_in_parts_;
  Surveyor surveyor_;
  std::array<PlaneCompressor, max_planes> compressors_;
};

Differences read_filter(WireReader& in, std::size_t element_size) {
  const auto filter = in.field<Filter>();
  if (filter == Filter::none) return {};
  if (filter != Filter::differences && filter != Filter::differences_in_rows)
    fail<Unsupported>("the payload uses filter {}, which needs a later version of tstore", static_cast<int>(filter));
  const auto lag = in.field<std::uint32_t>();
  if (lag == 0) fail<Corrupt>("the payload's differences have a lag of 0");
  const Bytes base = in.take(element_size);
  return filter == Filter::differences ? Differences{base, lag} : Differences{base, 1, lag};
}

/// Returns where the plane is: in `scratch`, or still in the payload if it is raw. Only its bytes from `first` up to
/// `end` need be right.
const std::byte* read_plane(WireReader& in, MutableBytes scratch, std::size_t first, std::size_t end) {
  const auto method = in.field<PlaneMethod>();
  switch (method) {
    case PlaneMethod::raw: return in.take(scratch.size()).data();
    case PlaneMethod::constant:
      std::ranges::fill(scratch.subspan(first, end - first), in.field<std::byte>());
      return scratch.data();
    case PlaneMethod::zstd:
      if (const Bytes frame = bytes_of(in.data()); first < end) decompress_frame(frame, scratch);
      return scratch.data();
    case PlaneMethod::runs: decode_runs(bytes_of(in.data()), scratch); return scratch.data();
    case PlaneMethod::packed: unpack_plane(in, scratch, first, end); return scratch.data();
  }
  fail<Unsupported>("the payload uses plane method {}, which needs a later version of tstore",
                    static_cast<int>(method));
}

/// Decodes at least the elements from `first` up to `end`.
void decode_block(DType dtype, WireReader& in, MutableBytes elements, std::size_t first, std::size_t end) {
  const std::size_t size = item_size(dtype);
  const std::size_t count = elements.size() / size;
  const Differences differences = read_filter(in, size);
  if (first == end) end = 0;
  if (first > end || differences.lag > 0) first = 0;
  const auto scratch = per_thread<PlaneScratch>();
  const MutablePlanes room = scratch->planes(size, count);
  Planes planes{};
  for (std::size_t i = 0; i < size; ++i) planes[i] = read_plane(in, {room[i], count}, first, end) + first;
  unshuffle(dtype, planes, differences, elements.subspan(first * size, (end - first) * size));
}

class ZstdCodec final : public Codec {
 public:
  explicit ZstdCodec(std::optional<int> level) : level_(level) {}

  [[nodiscard]] CodecId id() const override { return CodecId::zstd; }
  [[nodiscard]] std::string name() const override { return level_ ? fmt::format("zstd:{}", *level_) : "zstd"; }

  [[nodiscard]] std::size_t max_payload(const ElementFormat& format, std::size_t element_bytes) const override {
    const std::size_t blocks = (element_bytes + block_bytes - 1) / block_bytes;
    const std::size_t size = item_size(format.dtype);
    return element_bytes + blocks * (sizeof(Filter) + sizeof(std::uint32_t) + size + size * sizeof(PlaneMethod));
  }

  [[nodiscard]] std::unique_ptr<Encoder> encoder(const ElementFormat& format) const override {
    return std::make_unique<ZstdEncoder>(format, level_);
  }

  void decode(const ElementFormat& format, Bytes payload, MutableBytes elements) const override {
    decode_part(format, payload, elements, elements);
  }

  void decode_part(const ElementFormat& format, Bytes payload, MutableBytes elements, Bytes needed) const override {
    WireReader in(payload, "the payload");
    for (std::size_t at = 0; at < elements.size(); at += block_bytes) {
      const MutableBytes block = block_at(elements, at);
      const auto index_of = [&](const std::byte* byte) {
        return std::clamp<std::ptrdiff_t>(byte - block.data(), 0, std::ssize(block)) / item_size(format.dtype);
      };
      decode_block(format.dtype, in, block, index_of(needed.data()), index_of(needed.data() + needed.size()));
    }
    if (!in.rest().empty()) fail<Corrupt>("the payload has {} bytes after its last plane", in.rest().size());
  }

 private:
  std::optional<int> level_;
};

}  // namespace

std::shared_ptr<const Codec> make_zstd_codec(std::optional<int> level) { return std::make_shared<ZstdCodec>(level); }

}  // namespace tstore
