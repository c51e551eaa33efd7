// Writing dumps, in the bytes that protobuf's own encoder gives.
#include <bit>
#include <protozero/pbf_writer.hpp>

#include <tstore/memory_dump.hpp>

#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"
#include "tools/formats/memory_dump/schema.hpp"

namespace tstore {
namespace {

using Writer = protozero::pbf_writer;
using Number = protozero::pbf_tag_type;

template <class Message>
std::string encode(const Message& message);

/// Negative values of any width are extended to 64 bits.
template <std::integral Integer>
void write_field(Writer& writer, Number number, Integer value) {
  if (value != 0) writer.add_uint64(number, static_cast<std::uint64_t>(value));
}

void write_field(Writer& writer, Number number, float value) {
  if (std::bit_cast<std::uint32_t>(value) != 0) writer.add_float(number, value);
}

void write_field(Writer& writer, Number number, const std::string& text) {
  if (!is_utf8(text)) fail<InvalidArgument>("cannot write a memory dump: the name {} is not UTF-8", quote(text));
  if (!text.empty()) writer.add_string(number, text);
}

// Not through protozero's nested writers, which leave out an empty message.
void write_field(Writer& writer, Number number, const AllocatorStats& stats) {
  writer.add_message(number, encode(stats));
}

template <class Message>
void write_field(Writer& writer, Number number, const std::vector<Message>& messages) {
  for (const Message& message : messages) writer.add_message(number, encode(message));
}

template <class Message>
std::string encode(const Message& message) {
  std::string bytes;
  Writer writer(bytes);
  formats::for_each_field(message, [&](Number number, const auto& member) { write_field(writer, number, member); });
  return bytes;
}

template <class Message>
std::string encode_delimited(std::span<const Message> messages) {
  std::string stream;
  for (const Message& message : messages) {
    const std::string bytes = encode(message);
    protozero::add_varint_to_buffer(&stream, bytes.size());
    stream += bytes;
  }
  return stream;
}

}  // namespace

std::string to_protobuf(const MemoryDump& dump) { return encode(dump); }
std::string to_protobuf(const BinSummary& bin) { return encode(bin); }
std::string to_delimited_protobuf(std::span<const MemoryDump> dumps) { return encode_delimited(dumps); }
std::string to_delimited_protobuf(std::span<const BinSummary> bins) { return encode_delimited(bins); }

}  // namespace tstore
