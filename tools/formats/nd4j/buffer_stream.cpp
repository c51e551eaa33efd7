// A Buffer to and from a standard stream.
#include <boost/algorithm/string/case_conv.hpp>
#include <istream>
#include <ostream>

#include <tstore/nd4j.hpp>

#include "mmap/base/text.hpp"
#include "tools/formats/archive/gzip.hpp"
#include "tools/formats/nd4j/buffer_reader.hpp"
#include "tools/formats/nd4j/elements.hpp"

namespace tstore {
namespace formats::nd4j {
namespace {

constexpr std::int64_t streamed_elements = 64 << 10;

Codec codec_called(std::string_view name) {
  std::string upper(name);
  boost::to_upper(upper, std::locale::classic());
  if (upper == "UNIT8") return Codec::uint8;  // ND4J's own spelling of the constant
  if (upper == "NONE") return Codec::noop;
  if (const auto codec = find_codec(upper)) return *codec;
  fail<InvalidArgument>("ND4J has no codec {}; its codecs are noop, gzip, float16, float8, int16, int8 and uint8",
                        quote(name));
}

/// Gives `sink` the elements block by block, each converted by `convert` from its first argument into its second.
void write_blocks(const View& elements, DType stored_type, std::endian byte_order,
                  FunctionRef<void(const View&, const View&)> convert, ByteSink sink) {
  WindowBuffer memory;
  for (std::int64_t first = 0; first < elements.size(); first += streamed_elements) {
    const View part = elements.slice(0, {first, first + streamed_elements});
    const View stored = memory.take(stored_type, part.shape(), byte_order);
    convert(part, stored);
    sink(writable_bytes(stored));
  }
}

void write_plain(const View& elements, ByteSink sink) {
  WireWriter header;
  put_header(header, elements.size(), find_type(elements.dtype())->name);
  sink(header.bytes());
  write_blocks(
      elements, elements.dtype(), std::endian::big,
      [](const View& part, const View& stored) { copy_plain(part, stored); }, sink);
}

void write_descriptor(const View& elements, Codec codec, std::int64_t payload_bytes, ByteSink sink) {
  WireWriter header;
  put_header(header, payload_bytes, compressed_type);
  put_name(header, codec_names[static_cast<std::size_t>(codec)]);
  for (const std::int64_t size : {payload_bytes, elements.nbytes(), elements.size()}) put_big_endian(header, size);
  put_big_endian(header, find_type(elements.dtype())->ordinal);
  sink(header.bytes());
}

void write_compressed(const View& elements, Codec codec, ByteSink sink) {
  if (codec == Codec::gzip) {
    WireWriter payload;
    gzip([&](ByteSink plain) { write_plain(elements, plain); }, [&](Bytes bytes) { payload.raw(bytes); });
    write_descriptor(elements, codec, std::ssize(payload.bytes()), sink);
    return sink(payload.bytes());
  }
  if (is_lossy(codec) && !is_lossy_input(elements.dtype())) {
    fail<InvalidType>("ND4J's lossy codecs take float16, float32 and float64, not {}", to_string(elements.dtype()));
  }
  const DType stored_type = is_lossy(codec) ? payload_type(codec) : elements.dtype();
  write_descriptor(elements, codec, byte_count(elements.shape(), item_size(stored_type)), sink);
  const auto convert = [&](const View& part, const View& stored) {
    is_lossy(codec) ? encode_lossy(codec, part, stored) : copy_plain(part, stored);
  };
  write_blocks(elements, stored_type, std::endian::little, convert, sink);
}

class StreamSource final : public ByteSource {
 public:
  explicit StreamSource(std::istream& stream) : stream_(stream) {
    if (!stream) fail<IoError>("the stream is not open, or has failed");
  }

 private:
  std::size_t read_some(MutableBytes into) override {
    stream_.read(reinterpret_cast<char*>(into.data()), std::ssize(into));
    if (stream_.bad()) fail<IoError>("the stream failed");
    return stream_.gcount();
  }

  std::istream& stream_;
};

Buffer read_elements(BufferReader& reader) {
  Buffer buffer = Buffer::allocate(reader.dtype(), std::min(reader.count(), streamed_elements));
  WindowBuffer memory;
  for (std::int64_t first = 0; first < reader.count(); first += streamed_elements) {
    const View part =
        memory.take(reader.dtype(), {std::min(reader.count() - first, streamed_elements)}, reader.byte_order());
    reader.read(writable_bytes(part));
    if (first == buffer.size()) buffer.reallocate(std::min(2 * first, reader.count()));
    buffer.set_data(part, first);
  }
  reader.finish();
  return buffer;
}

}  // namespace
}  // namespace formats::nd4j

void write_nd4j(std::ostream& stream, const Buffer& buffer, std::string_view codec) try {
  using namespace formats::nd4j;
  const View elements = buffer.read_only();
  if (find_type(elements.dtype()) == nullptr) fail<InvalidType>("ND4J has no type {}", to_string(elements.dtype()));
  const auto sink = [&](Bytes bytes) {
    if (!stream.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)))
      fail<IoError>("the stream failed");
  };
  codec.empty() ? write_plain(elements, sink) : write_compressed(elements, codec_called(codec), sink);
} catch (Error& error) {
  error.add_context("cannot write an ND4J buffer");
  throw;
}

Buffer read_nd4j(std::istream& stream) try {
  using namespace formats::nd4j;
  StreamSource source(stream);
  BufferReader reader(source, std::nullopt);
  return read_elements(reader);
} catch (Error& error) {
  error.add_context("cannot read an ND4J buffer");
  throw;
}

}  // namespace tstore
