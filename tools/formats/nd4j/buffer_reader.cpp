#include "tools/formats/nd4j/buffer_reader.hpp"

#include "mmap/base/text.hpp"
#include "tools/formats/archive/gzip.hpp"
#include "tools/formats/nd4j/elements.hpp"

namespace tstore::formats::nd4j {
namespace {

constexpr std::size_t max_name_bytes = 64;
constexpr std::int64_t lossy_block_elements = 64 << 10;

std::string read_chars(ByteSource& source, std::size_t size) {
  std::string text(size, '\0');
  source.read(std::as_writable_bytes(std::span(text)));
  return text;
}

std::string read_name(ByteSource& source) {
  const auto size = source.big_endian<std::uint16_t>();
  if (size > max_name_bytes) fail<DamagedFile>("its header is damaged: it claims a name of {} bytes", size);
  return read_chars(source, size);
}

std::int64_t checked_size(std::int64_t size) {
  // Small enough that no product with the width of an element overflows.
  if (size < 0 || size >= std::int64_t{1} << 59)
    fail<DamagedFile>("its header is damaged: it claims a size of {}", size);
  return size;
}

struct Header {
  HeaderVersion version;
  std::int64_t count;
  std::string type_name;
};

Header read_header(ByteSource& source) {
  const std::uint64_t offset = source.position();
  std::string mode = read_chars(source, 2);
  if (mode[0] == 0)
    mode += read_chars(source, std::min<std::size_t>(static_cast<unsigned char>(mode[1]), max_name_bytes));
  const auto version = header_version(mode);
  if (!version) {
    fail<DamagedFile>("no ND4J buffer starts at byte {}{}", offset,
                      offset == 0 ? "; if it is raw binary, give its --dtype and --shape" : "");
  }
  const std::int64_t count =
      version == HeaderVersion::int_shape ? source.big_endian<std::int32_t>() : source.big_endian<std::int64_t>();
  return {*version, checked_size(count), read_name(source)};
}

DType type_named(std::string_view name) {
  if (name == "UTF8") fail<Unsupported>("it holds text, not numbers");
  const auto found = std::ranges::find(types, name, &Type::name);
  if (found == types.end()) fail<DamagedFile>("its header gives the unknown type {}", quote(name));
  return found->dtype;
}

DType type_numbered(std::int32_t ordinal) {
  const auto found = std::ranges::find(types, ordinal, &Type::ordinal);
  if (found == types.end()) fail<DamagedFile>("its header gives the unknown type number {}", ordinal);
  return found->dtype;
}

/// Releases that did not record the original type had only arrays of floats.
DType float_type_for(std::int64_t count, std::int64_t bytes) {
  for (const DType dtype : {DType::float32, DType::float64, DType::float16}) {
    if (byte_count({count}, item_size(dtype)) == bytes) return dtype;
  }
  fail<DamagedFile>("its header is damaged: {} floats cannot take {} bytes", count, bytes);
}

}  // namespace

BufferReader::BufferReader(ByteSource& source, std::optional<std::uint64_t> source_size)
    : source_(source), source_size_(source_size) {
  const Header header = read_header(source);
  version_ = header.version;
  if (header.type_name == compressed_type) {
    read_descriptor(header.count);
  } else {
    dtype_ = type_named(header.type_name);
    count_ = header.count;
    set_payload(count_ * item_size(dtype_));
  }
}

void BufferReader::read_descriptor(std::int64_t stated_bytes) {
  const std::string name = read_name(source_);
  codec_ = find_codec(name);
  if (!codec_) fail<Unsupported>("it is compressed with {}, which is not one of ND4J's own codecs", quote(name));
  std::int64_t payload_bytes = source_.big_endian<std::int64_t>();
  const std::int64_t original_bytes = checked_size(source_.big_endian<std::int64_t>());
  count_ = checked_size(source_.big_endian<std::int64_t>());
  if (payload_bytes != stated_bytes) {
    fail<DamagedFile>("its header gives both {} and {} as the compressed size", stated_bytes, payload_bytes);
  }
  // ND4J's NOOP may leave both at 0.
  if (codec_ == Codec::noop && payload_bytes == 0) payload_bytes = original_bytes;
  const bool has_type = has_type_field(payload_bytes);
  dtype_ = has_type ? type_numbered(source_.big_endian<std::int32_t>()) : float_type_for(count_, original_bytes);
  set_payload(payload_bytes);
  if (codec_ == Codec::gzip) return open_gzip();

  assumes_no_type_field_ = version_ == HeaderVersion::long_shape && !has_type;
  if (is_lossy(*codec_) && !is_lossy_input(dtype_)) {
    fail<DamagedFile>("its header is damaged: {} does not apply to {}", name, to_string(dtype_));
  }
  const std::uint64_t needed = count_ * item_size(is_lossy(*codec_) ? payload_type(*codec_) : dtype_);
  if (needed != payload_.size) {
    fail<DamagedFile>("its header is damaged: {} elements take {} bytes under {}, not {}", count_, needed, name,
                      payload_.size);
  }
}

bool BufferReader::has_type_field(std::uint64_t payload_bytes) const {
  if (version_ != HeaderVersion::long_shape) return version_ == HeaderVersion::mixed_types;
  if (!source_size_) {
    fail<Unsupported>(
        "a compressed LONG_SHAPE buffer has two possible layouts, which only a file's size tells apart; import the "
        "array's file");
  }
  return source_.position() + payload_bytes < *source_size_;
}

void BufferReader::set_payload(std::uint64_t size) {
  payload_ = {source_.position(), size};
  if (source_size_ && payload_.end() > *source_size_) {
    fail<DamagedFile>("the data is cut short: it ends after {} bytes, and its header needs {}", *source_size_,
                      payload_.end());
  }
}

void BufferReader::open_gzip() {
  unzipped_ = gunzip(source_, payload_.size);
  const Header inner = read_header(*unzipped_);
  const DType inner_type = type_named(inner.type_name);
  if (inner.count != count_ || (version_ == HeaderVersion::mixed_types && inner_type != dtype_)) {
    fail<DamagedFile>("its header says {} elements of {}, but its gzip data says {} of {}", count_, to_string(dtype_),
                      inner.count, to_string(inner_type));
  }
  dtype_ = inner_type;
  if (count_ * item_size(dtype_) / max_deflate_ratio > payload_.size) {
    fail<DamagedFile>("its header is damaged: {} bytes of gzip data cannot hold {} elements", payload_.size, count_);
  }
}

std::endian BufferReader::byte_order() const {
  return !codec_ || codec_ == Codec::gzip ? std::endian::big : std::endian::little;
}

void BufferReader::read(MutableBytes into) {
  if (is_raw()) return source_.read(into);
  if (unzipped_) return unzipped_->read(into);
  const auto count = static_cast<std::int64_t>(into.size() / item_size(dtype_));
  const View elements(View::Memory{.data = into.data(), .dtype = dtype_, .shape = {count}, .writable = true});
  WindowBuffer block;
  for (std::int64_t first = 0; first < count; first += lossy_block_elements) {
    const View part = elements.slice(0, {first, first + lossy_block_elements});
    const View payload = block.take(payload_type(*codec_), part.shape());
    source_.read(writable_bytes(payload));
    decode_lossy(*codec_, payload, part);
  }
}

void BufferReader::finish() {
  if (unzipped_) unzipped_->expect_end();
}

}  // namespace tstore::formats::nd4j
