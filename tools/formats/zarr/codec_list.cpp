#include "tools/formats/zarr/codec_list.hpp"

#include "tools/formats/zarr/data_type.hpp"

namespace tstore::formats::zarr {
namespace {

using Kind = Codec::Kind;

/// Version 3 has numcodecs' codecs under a prefix.
std::string_view plain_name(const Extension& codec) {
  constexpr std::string_view prefix = "numcodecs.";
  return std::string_view(codec.name).substr(codec.name.starts_with(prefix) ? prefix.size() : 0);
}

[[noreturn]] void lack_types(const Extension& codec) {
  fail<Lacking>("it needs the codec {} with types for which tstore lacks it", quote(codec.name));
}

Encoding encoding_in(const Extension& codec, const char* key) {
  if (!codec[key].is_string()) lack_types(codec);
  const Field field = field_coded(codec[key].get<std::string>());
  if (field.skip_reason || is_string(field.dtype)) lack_types(codec);
  return {is_time(field.dtype) ? DType::int64 : field.dtype, field.byte_order == std::endian::big};
}

}  // namespace

std::optional<Codec> number_codec(const Extension& codec) {
  const std::string_view name = plain_name(codec);
  if (name == "packbits") return Codec{Kind::packbits};
  if (name == "astype")
    return Codec{.kind = Kind::astype,
                 .plain = encoding_in(codec, "decode_dtype"),
                 .encoded = encoding_in(codec, "encode_dtype")};
  if (name != "quantize" && name != "delta" && name != "fixedscaleoffset") return std::nullopt;
  Codec filter{.kind = name == "quantize" ? Kind::astype
                       : name == "delta"  ? Kind::delta
                                          : Kind::scale_offset,
               .plain = encoding_in(codec, "dtype"),
               .encoded = encoding_in(codec, codec["astype"].is_null() ? "dtype" : "astype")};
  if (filter.kind == Kind::astype) return filter;
  for (const DType dtype : {filter.plain.dtype, filter.encoded.dtype}) {
    if (dtype == DType::boolean || dtype == DType::float16 || kind_of(dtype) == DTypeKind::complex) lack_types(codec);
  }
  if (filter.kind == Kind::delta) return filter;
  if (!codec["scale"].is_number() || !codec["offset"].is_number())
    fail<DamagedFile>("its 'scale' and 'offset' must be numbers");
  filter.scale = codec["scale"].get<double>();
  filter.offset = codec["offset"].get<double>();
  return filter;
}

Codec byte_codec(const Extension& codec) {
  const std::string_view name = plain_name(codec);
  if (name == "zstd") return {Kind::zstd};
  if (name == "gzip") return {Kind::gzip};
  if (name == "zlib") return {Kind::zlib};
  if (name == "crc32c") return {Kind::crc32c, codec.chooses("location", "end", "start")};
  if (name == "crc32") return {Kind::crc32, !codec.chooses("location", "start", "end")};
  if (name == "adler32") return {Kind::adler32, !codec.chooses("location", "start", "end")};
  if (name == "fletcher32") return {Kind::fletcher32};
  if (name == "lz4") return {Kind::lz4};
  if (name == "bz2") return {Kind::bz2};
  constexpr int raw_lzma = 3;
  if (name == "lzma" && codec["format"] != raw_lzma) return {Kind::lzma};
  if (const auto filter = number_codec(codec)) return *filter;
  if (name == "blosc") {
    const Json inner = codec["cname"];
    if (inner.is_string() && !blosc_has(inner.get<std::string>())) lack("blosc compressor", inner.get<std::string>());
    return {Kind::blosc};
  }
  if (name == "shuffle") {
    constexpr int usual_width = 4;
    const Json width = codec["elementsize"].is_null() ? Json(usual_width) : codec["elementsize"];
    if (width.is_number_integer() && width >= 1 && width <= max_chunk_bytes) {
      return {.kind = Kind::shuffle, .width = width.get<std::size_t>()};
    }
  }
  lack("codec", codec.name);
}

bool only_rounds(const Extension& codec) { return plain_name(codec) == "bitround"; }

}  // namespace tstore::formats::zarr
