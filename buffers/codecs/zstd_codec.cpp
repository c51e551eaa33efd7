#include "buffers/codecs/zstd_codec.hpp"

#include <algorithm>

#include "buffers/codecs/per_thread.hpp"
#include "buffers/codecs/plane_compressor.hpp"
#include "buffers/codecs/sampling.hpp"
#include "buffers/codecs/zstd_frame.hpp"
#include "buffers/kernels/shuffle.hpp"

namespace tstore {
namespace {

// These numbers are part of the stored format.
enum class Filter : std::uint8_t { none = 0, differences = 1 };
enum class Method : std::uint8_t { raw = 0, constant = 1, zstd = 2 };
/// A longer chunk is coded in blocks, which bounds the working memory of a thread, zstd's included.
constexpr std::size_t block_bytes = std::size_t{1} << 20;

template <class Span>
Span block_at(Span elements, std::size_t offset) {
  return elements.subspan(offset, std::min(block_bytes, elements.size() - offset));
}

/// Room for the planes of one block. Only the pages that are used take memory.
class PlaneScratch {
 public:
  MutablePlanes planes(std::size_t plane_count, std::size_t plane_bytes) {
    // The gap keeps planes whose length is a power of two out of each other's cache sets.
    const std::size_t stride = (plane_bytes / cache_line + 2) * cache_line;
    MutablePlanes planes{};
    for (std::size_t i = 0; i < plane_count; ++i) planes[i] = bytes_.data() + i * stride;
    return planes;
  }

 private:
  static constexpr std::size_t cache_line = 64;
  alignas(cache_line) std::array<std::byte, block_bytes + max_planes * 2 * cache_line> bytes_;
};

/// Appends to a payload that is known to have room.
class PayloadWriter {
 public:
  explicit PayloadWriter(MutableBytes payload) : rest_(payload) {}

  [[nodiscard]] MutableBytes rest() const { return rest_; }
  void skip(std::size_t size) { rest_ = rest_.subspan(size); }
  void raw(Bytes bytes) {
    std::ranges::copy(bytes, rest_.begin());
    skip(bytes.size());
  }
  template <WireField T>
  void field(T value) {
    store_at(rest_.data(), value);
    skip(sizeof value);
  }

 private:
  MutableBytes rest_;
};

bool is_constant(Bytes plane) { return std::memcmp(plane.data(), plane.data() + 1, plane.size() - 1) == 0; }

class ZstdEncoder final : public Encoder {
 public:
  ZstdEncoder(DType dtype, std::optional<int> level) : dtype_(dtype), plane_count_(item_size(dtype)), level_(level) {}

  std::size_t encode(Bytes elements, MutableBytes payload) override {
    PayloadWriter out(payload);
    for (std::size_t at = 0; at < elements.size(); at += block_bytes) encode_block(block_at(elements, at), out);
    return payload.size() - out.rest().size();
  }

 private:
  void encode_block(Bytes elements, PayloadWriter& out) {
    const auto [of_elements, of_differences, differences] = survey(dtype_, elements);
    const PlaneEntropies& entropies = differences ? of_differences : of_elements;
    // Starting from the first element, and not from zero, lets the high planes of small differences be constant.
    const Bytes base = elements.first(differences ? plane_count_ : 0);
    out.field(differences ? Filter::differences : Filter::none);
    out.raw(base);

    const std::size_t count = elements.size() / plane_count_;
    const auto scratch = per_thread<PlaneScratch>();
    const MutablePlanes planes = scratch->planes(plane_count_, count);
    shuffle(dtype_, elements, base, planes);
    // Repeated elements show in every plane, and in the noisiest they are least likely to be chance.
    const bool repeats = has_repeats({planes[std::ranges::max_element(entropies) - entropies.begin()], count});
    for (std::size_t i = 0; i < plane_count_; ++i)
      encode_plane({planes[i], count}, {.entropy = entropies[i], .repeats = repeats}, compressors_[i], out);
  }

  void encode_plane(Bytes plane, PlaneCompressor::Hints hints, PlaneCompressor& compressor, PayloadWriter& out) const {
    if (is_constant(plane)) {
      out.field(Method::constant);
      out.field(plane.front());
      return;
    }
    constexpr std::size_t frame_offset = sizeof(Method) + sizeof(std::uint32_t);
    const MutableBytes frame = out.rest().subspan(std::min(frame_offset, out.rest().size()));
    const auto size = compressor.compress(plane, hints, level_, frame);
    if (size && frame_offset + *size <= plane.size()) {
      out.field(Method::zstd);
      out.field(static_cast<std::uint32_t>(*size));
      out.skip(*size);
    } else {
      out.field(Method::raw);
      out.raw(plane);
    }
  }

  DType dtype_;
  std::size_t plane_count_;
  std::optional<int> level_;
  std::array<PlaneCompressor, max_planes> compressors_;
};

/// The element that differences start from, or no bytes if the block has no filter.
Bytes read_filter(WireReader& in, std::size_t element_size) {
  const auto filter = in.field<Filter>();
  switch (filter) {
    case Filter::none: return {};
    case Filter::differences: return in.take(element_size);
  }
  fail<Unsupported>("the payload uses filter {}, which needs a later version of tstore", static_cast<int>(filter));
}

/// Returns where the plane is: in `scratch`, or still in the payload if it is raw.
const std::byte* read_plane(WireReader& in, MutableBytes scratch) {
  const auto method = in.field<Method>();
  switch (method) {
    case Method::raw: return in.take(scratch.size()).data();
    case Method::constant: std::memset(scratch.data(), in.field<std::uint8_t>(), scratch.size()); return scratch.data();
    case Method::zstd: decompress_frame(bytes_of(in.data()), scratch); return scratch.data();
  }
  fail<Unsupported>("the payload uses plane method {}, which needs a later version of tstore",
                    static_cast<int>(method));
}

void decode_block(DType dtype, WireReader& in, MutableBytes elements) {
  const std::size_t plane_count = item_size(dtype);
  const std::size_t count = elements.size() / plane_count;
  const Bytes base = read_filter(in, plane_count);
  const auto scratch = per_thread<PlaneScratch>();
  const MutablePlanes room = scratch->planes(plane_count, count);
  Planes planes{};
  for (std::size_t i = 0; i < plane_count; ++i) planes[i] = read_plane(in, {room[i], count});
  unshuffle(dtype, planes, base, elements);
}

class ZstdCodec final : public Codec {
 public:
  explicit ZstdCodec(std::optional<int> level) : level_(level) {}

  [[nodiscard]] CodecId id() const override { return CodecId::zstd; }
  [[nodiscard]] std::string name() const override { return level_ ? fmt::format("zstd:{}", *level_) : "zstd"; }

  [[nodiscard]] std::size_t max_payload(const ElementFormat& format, std::size_t element_bytes) const override {
    const std::size_t blocks = (element_bytes + block_bytes - 1) / block_bytes;
    const std::size_t size = item_size(format.dtype);
    return element_bytes + blocks * (sizeof(Filter) + size + size * sizeof(Method));
  }

  [[nodiscard]] std::unique_ptr<Encoder> encoder(const ElementFormat& format) const override {
    return std::make_unique<ZstdEncoder>(format.dtype, level_);
  }

  void decode(const ElementFormat& format, Bytes payload, MutableBytes elements) const override {
    WireReader in(payload, "the payload");
    for (std::size_t at = 0; at < elements.size(); at += block_bytes)
      decode_block(format.dtype, in, block_at(elements, at));
    if (!in.rest().empty()) fail<Corrupt>("the payload has {} bytes after its last plane", in.rest().size());
  }

 private:
  std::optional<int> level_;
};

}  // namespace

std::shared_ptr<const Codec> make_zstd_codec(std::optional<int> level) { return std::make_shared<ZstdCodec>(level); }

}  // namespace tstore
