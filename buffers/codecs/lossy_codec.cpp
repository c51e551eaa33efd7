#include "buffers/codecs/lossy_codec.hpp"

#include "buffers/codecs/grids.hpp"
#include "buffers/codecs/quantizer.hpp"

namespace tstore {
namespace {

using kernels::CodeType;
using kernels::Grid;

// The header of a scaled payload.
constexpr std::size_t exponent_at = sizeof(Reserved);
constexpr std::size_t offset_at = exponent_at + sizeof(std::int16_t);
constexpr std::size_t scaled_header_bytes = offset_at + sizeof(std::int64_t);

bool is_scaled(CodeScheme scheme) { return scheme.type != CodeType::float16; }
std::size_t header_bytes(CodeScheme scheme) { return is_scaled(scheme) ? scaled_header_bytes : 0; }

void write_header(const Grid& grid, MutableBytes payload) {
  store_at(payload.data(), grid.nan_code == Grid::unused ? Reserved::fill : Reserved::fill_and_not_finite);
  store_at(&payload[exponent_at], static_cast<std::int16_t>(grid.exponent));
  store_at(&payload[offset_at], grid.offset);
}

Grid read_header(WireReader& in, CodeScheme scheme, int max_exponent) {
  const auto reserved = in.field<Reserved>();
  if (reserved != Reserved::fill_and_not_finite && (reserved != Reserved::fill || scheme.type == CodeType::float8)) {
    fail<Unsupported>("the payload reserves {} codes, which needs a later version of tstore",
                      static_cast<int>(reserved));
  }
  Grid grid = plain_grid(scheme, reserved);
  grid.exponent = in.field<std::int16_t>();
  grid.offset = in.field<std::int64_t>();
  if (std::abs(grid.exponent) > max_exponent)
    fail<Corrupt>("the payload has the scale 2^{}, which is out of its type's range", grid.exponent);
  return grid;
}

class LossyEncoder final : public Encoder {
 public:
  LossyEncoder(const ElementFormat& format, CodeScheme scheme) : scheme_(scheme), quantizer_(format, scheme.type) {}

  std::size_t encode(Bytes elements, MutableBytes payload) override {
    const Grid grid = choose_grid(scheme_, quantizer_.survey(elements), quantizer_.digits());
    if (is_scaled(scheme_)) write_header(grid, payload);
    quantizer_.encode(elements, grid, payload.subspan(header_bytes(scheme_)));
    return header_bytes(scheme_) + quantizer_.code_bytes(elements.size());
  }

 private:
  CodeScheme scheme_;
  Quantizer quantizer_;
};

class LossyCodec final : public Codec {
 public:
  LossyCodec(CodecId id, std::string_view name, CodeScheme scheme) : id_(id), name_(name), scheme_(scheme) {}

  [[nodiscard]] CodecId id() const override { return id_; }
  [[nodiscard]] std::string name() const override { return std::string(name_); }
  [[nodiscard]] bool lossy() const override { return true; }

  void check_type(DType dtype) const override {
    if (kind_of(dtype) == DTypeKind::floating) return;
    fail<InvalidType>("the {} codec is lossy and takes only real floating-point types, not {}; use zstd, gzip or noop",
                      name_, to_string(dtype));
  }

  [[nodiscard]] std::size_t max_payload(const ElementFormat& format, std::size_t element_bytes) const override {
    return header_bytes(scheme_) + quantizer(format).code_bytes(element_bytes);
  }

  [[nodiscard]] std::unique_ptr<Encoder> encoder(const ElementFormat& format) const override {
    check_type(format.dtype);
    return std::make_unique<LossyEncoder>(format, scheme_);
  }

  void decode(const ElementFormat& format, Bytes payload, MutableBytes elements) const override {
    const Quantizer codes = quantizer(format);
    WireReader in(payload, "the payload");
    const Grid grid = is_scaled(scheme_) ? read_header(in, scheme_, codes.max_exponent())
                                         : plain_grid(scheme_, Reserved::fill_and_not_finite);
    const std::size_t needed = codes.code_bytes(elements.size());
    if (in.rest().size() != needed)
      fail<Corrupt>("the payload has {} bytes of codes, but its chunk needs {}", in.rest().size(), needed);
    codes.decode(in.rest(), grid, elements);
  }

 private:
  [[nodiscard]] Quantizer quantizer(const ElementFormat& format) const {
    check_type(format.dtype);
    return {format, scheme_.type};
  }

  CodecId id_;
  std::string_view name_;
  CodeScheme scheme_;
};

}  // namespace

std::array<std::shared_ptr<const Codec>, 5> make_lossy_codecs() {
  const auto make = [](CodecId id, std::string_view name, CodeScheme scheme) {
    return std::make_shared<LossyCodec>(id, name, scheme);
  };
  return {make(CodecId::float16, "float16", {CodeType::float16}), make(CodecId::float8, "float8", {CodeType::float8}),
          make(CodecId::int16, "int16", {.type = CodeType::whole16, .is_signed = true}),
          make(CodecId::int8, "int8", {.type = CodeType::whole8, .is_signed = true}),
          make(CodecId::uint8, "uint8", {CodeType::whole8})};
}

}  // namespace tstore
